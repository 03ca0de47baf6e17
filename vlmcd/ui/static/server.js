// Calls the server. Every call carries all the fields and can be sent twice, so a drop or a restart only delays it.

const RETRY_MS = 1000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let offline = false;

function setOffline(now) {
  if (offline === now) return;
  offline = now;
  document.body.classList.toggle("vl-offline", now);
  for (const panel of Object.values(panels)) panel.mark();
}

// On a ZeroGPU Space, the Hub's page around ours says whose quota a job uses. Gradio asks in the same way.
function quotaHeaders() {
  if (!window.supports_zerogpu_headers || window.parent === window) return {};
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => resolve(data);
    window.parent.postMessage("zerogpu-headers", "https://huggingface.co", [port2]);
  });
}

// The fields as they are now, which is what an action acts on however late it arrives.
const snapshot = (more) => ({
  since: edits,
  body: JSON.stringify({ key, values, ...more }, (_, value) => value?.toWellFormed?.() ?? value),
});

async function call(path, take) {
  for (;;) {
    const { since, body } = take();
    const headers = { "Content-Type": "application/json", ...(path.endsWith(".start") && (await quotaHeaders())) };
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

function tell(text, kind) {
  const holder = document.querySelector(`.vl-messages [role=${kind}]`);
  if ([...holder.children].some((line) => line.textContent === text)) return;
  const line = holder.appendChild(Object.assign(document.createElement("p"), { textContent: text }));
  line.onclick = () => line.remove();
  setTimeout(() => line.remove(), kind === "alert" ? 15000 : 6000);
}

const blobOf = ([, base64]) => new Blob([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))]);

function obey({ fields, by_subject, since, tab, run, message, warnings, download }) {
  set(fields, by_subject, since);
  if (tab) openTab(tab);
  if (run) panels[run].start();
  if (message) tell(message, "status");
  for (const warning of warnings) tell(warning, "alert");
  if (download) {
    const href = URL.createObjectURL(blobOf(download));
    Object.assign(document.createElement("a"), { href, download: download[0] }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }
}

// Actions whose names begin alike are done in the order of their clicks.
const lines = {};
const undone = {};

function act(name, data = {}, handle = obey) {
  const [line] = name.split(".");
  const taken = snapshot({ data });
  undone[line] = (undone[line] ?? 0) + 1;
  showActivity();
  lines[line] = Promise.resolve(lines[line])
    .then(() => call(`do/${name}`, () => taken))
    .then(handle)
    .catch(reportError)
    .finally(() => {
      undone[line] -= 1;
      document.dispatchEvent(new CustomEvent("vlmcd:acted", { detail: name }));
      for (const panel of Object.values(panels)) panel.refresh();
      showActivity();
    });
  return lines[line];
}

function showActivity() {
  const acting = Object.values(undone).some(Boolean);
  document.body.classList.toggle("vl-acting", acting);
  document.body.classList.toggle("vl-settled", !acting && Object.values(panels).every((panel) => panel.settled));
}
