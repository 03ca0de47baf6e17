// Moves between lessons and follows their controls. Gradio provides `element` and `server`.
const find = (selector) => element.querySelector(selector);
const knobs = () => Object.fromEntries(new FormData(find(".vl-try")));
let waiting = null;
let busy = false;

// One request at a time, and of those that pile up behind it only the newest.
async function draw(request, show) {
  waiting = { request, show };
  if (busy) return;
  busy = true;
  while (waiting) {
    const next = waiting;
    waiting = null;
    const html = await server.draw(next.request).catch(() => null);
    find(".vl-course > [role=alert]").hidden = typeof html === "string";
    if (typeof html === "string") next.show(html);
  }
  busy = false;
}

function open(lesson, fromNavigation) {
  draw({ lesson }, (html) => {
    find(".vl-open-lesson").innerHTML = html;
    for (const button of element.querySelectorAll("nav button")) {
      button.ariaCurrent = button.dataset.lesson === lesson ? "step" : null;
    }
    if (fromNavigation) return;
    find(".vl-lesson h2").focus({ preventScroll: true });
    window.scrollTo(0, 0);
  });
}

element.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.lesson) open(button.dataset.lesson, Boolean(button.closest("nav")));
  if (button && "open" in button.dataset) vlmcd.act("learn.open", knobs());
});

element.addEventListener("input", ({ target }) => {
  if (!target.closest(".vl-try")) return;
  if (target.type === "range") target.nextElementSibling.textContent = target.valueAsNumber.toFixed(2);
  const stage = find(".vl-stage");
  draw(knobs(), (html) => (stage.innerHTML = html));
});
