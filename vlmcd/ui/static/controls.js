// Ties elements to fields and actions, by the attributes that templates/controls.html lists.

const lastTab = get("tab"); // before Gradio selects its first one
let started = false;
let upload; // the upload function that Gradio passes to each `gr.HTML`

function controlValue(control) {
  const now = get(control.dataset.field);
  if (control.type === "checkbox" && Array.isArray(now)) {
    return [...now.filter((each) => each !== control.value), ...(control.checked ? [control.value] : [])];
  }
  if (control.type === "checkbox") return control.checked;
  return ["number", "range"].includes(control.type) && control.value ? control.valueAsNumber : control.value;
}

function showValues(root = document) {
  for (const control of root.querySelectorAll("[data-field]")) {
    const value = get(control.dataset.field);
    if (control.type === "radio") control.checked = control.value === value;
    else if (control.type === "checkbox")
      control.checked = Array.isArray(value) ? value.includes(control.value) : value;
    else if (controlValue(control) !== value) {
      if (control.options && ![...control.options].some((option) => option.value === value)) {
        control.add(new Option(value, value));
      }
      control.value = value;
    }
  }
}

// Scrolls to a result that is out of view. A smooth scroll would be cut short when the result is drawn.
function reveal(summary) {
  const top = summary?.getBoundingClientRect().top;
  if (top < 0 || top > 0.6 * innerHeight) summary.scrollIntoView({ block: "center" });
}

function press(element, more = {}) {
  const { dataset } = element;
  set(JSON.parse(dataset.set ?? "{}"), JSON.parse(dataset.bySubject ?? "{}"));
  if (dataset.confirm && !confirm(dataset.confirm)) return;
  if (dataset.action) act(dataset.action, { ...dataset, ...more });
  for (const name of dataset.stop?.split(" ") ?? []) panels[name].stop();
  if (dataset.run) {
    const running = dataset.run.split(" ").map((name) => panels[name]);
    for (const panel of running) panel.start();
    if (!element.closest(".vl-card, .vl-suspect")) reveal(running[0].mounted.summary);
  }
}

async function sendFiles(chooser) {
  try {
    const sent = await Promise.all([...chooser.files].map((file) => upload(file)));
    press(chooser, { files: JSON.stringify(sent.map(({ path }) => path)) });
  } catch (error) {
    showMessage(`The upload failed: ${error.message}`, "alert");
  }
  chooser.value = "";
}

document.addEventListener("input", ({ target }) => {
  if (target.dataset?.field) set({ [target.dataset.field]: controlValue(target) });
});
document.addEventListener("change", ({ target }) => {
  if (target.matches(".vl input[type=file][data-action]")) sendFiles(target);
});
document.addEventListener("click", ({ target }) => {
  const button = target.closest(".vl button");
  if (button) press(button);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  if (!event.target.matches(".vl :is(input[type=text], textarea):is([data-run], [data-action])")) return;
  event.preventDefault();
  press(event.target);
});

watchers.push(() => showValues());

window.vlmcd = {
  get,
  set,
  act,
  blobOf,
  switchTheme: gradio.switchTheme,
  unfold: gradio.unfold,
  run: (panel) => panels[panel].start(),
  watch: (watcher) => watchers.push(watcher),

  mount(element, uploader, part) {
    upload = uploader;
    const [panel, name] = part.split("/");
    markTerms(element);
    if (name) panels[panel].mount(name, element);
    showValues(element);
  },

  start() {
    started = true;
    followAddress(lastTab !== site.fields.tab.default && lastTab);
    for (const panel of Object.values(panels)) panel.refresh();
  },
};
