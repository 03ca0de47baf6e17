// Calls the server. Every call carries all the fields and can be sent twice, so a drop or a restart only delays it.

const RETRY_MS = 1000;
const READING_MS = 100; // for each character of a warning
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let offline = false;

function setOffline(now) {
  if (offline === now) return;
  offline = now;
  document.body.classList.toggle("vl-offline", now);
  for (const panel of Object.values(panels)) panel.mark();
}

// A copy of the fields as they are now. An action uses it, however late the request arrives.
const snapshot = (more) => ({
  since: edits,
  body: JSON.stringify({ key, values, ...more }, (_, value) => value?.toWellFormed?.() ?? value),
});

async function call(path, take) {
  for (;;) {
    const { since, body } = take();
    const headers = {
      "Content-Type": "application/json",
      ...(path.endsWith(".start") && (await gradio.quotaHeaders())),
    };
    const response = await fetch(`vlmcd/${path}`, { method: "POST", headers, body }).catch(() => null);
    if (response?.status === 401) location.reload(); // to log in again
    const reply = [400, 413].includes(response?.status)
      ? { warnings: ["The server refused this page's request as too large or damaged."] }
      : response?.ok && (await response.json().catch(() => null));
    setOffline(!reply);
    if (reply) return { ...reply, since };
    await sleep(RETRY_MS);
  }
}

function showMessage(text, kind) {
  const holder = document.querySelector(`.vl-messages [role=${kind}]`);
  if ([...holder.children].some((line) => line.textContent === text)) return;
  const line = holder.appendChild(Object.assign(document.createElement("p"), { textContent: text }));
  line.onclick = () => line.remove();
  setTimeout(() => line.remove(), kind === "alert" ? Math.max(15000, READING_MS * text.length) : 6000);
}

const blobOf = ([, base64]) => new Blob([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))]);

function applyReply({ fields, by_subject, since, tab, run, message, warnings, download }) {
  set(fields, by_subject, since);
  if (tab) gradio.openTab(tab);
  if (run) panels[run].start();
  if (message) showMessage(message, "status");
  for (const warning of warnings) showMessage(warning, "alert");
  if (download) {
    const href = URL.createObjectURL(blobOf(download));
    Object.assign(document.createElement("a"), { href, download: download[0] }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }
}

// Actions with the same prefix, such as "ask.start" and "ask.stop", are sent one by one in the order of the clicks.
const queues = {};
const pendingActions = {}; // how many there are of each prefix

function act(name, data = {}, handle = applyReply) {
  const [prefix] = name.split(".");
  const taken = snapshot({ data });
  pendingActions[prefix] = (pendingActions[prefix] ?? 0) + 1;
  showActivity();
  queues[prefix] = Promise.resolve(queues[prefix])
    .then(() => call(`do/${name}`, () => taken))
    .then(handle)
    .catch(reportError)
    .finally(() => {
      pendingActions[prefix] -= 1;
      document.dispatchEvent(new CustomEvent("vlmcd:acted", { detail: name }));
      // Starting a run changes one panel. Any other action may have changed what all of them read from the disk.
      for (const panel of name.endsWith(".start") ? [panels[prefix]] : Object.values(panels)) panel.refresh();
      showActivity();
    });
  return queues[prefix];
}

function showActivity() {
  const acting = Object.values(pendingActions).some(Boolean);
  document.body.classList.toggle("vl-acting", acting);
  document.body.classList.toggle("vl-settled", !acting && Object.values(panels).every((panel) => panel.settled));
}
