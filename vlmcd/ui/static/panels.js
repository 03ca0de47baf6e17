// Draws each panel when a field that it read changes, and marks a result whose inputs are not those on screen.

const SETTLE_MS = 200; // how long a slider must rest before the model is asked
const BUSY = ["waiting", "running"];
const differing = (inputs = {}) => Object.keys(inputs).filter((name) => !same(get(name), inputs[name]));

function sayChanged(names) {
  const labels = [...new Set(names.map((name) => site.fields[name]?.label || "settings"))].sort();
  return `the ${new Intl.ListFormat("en-GB").format(labels)} changed`;
}

// Changes only what differs, so that the focus, the pictures and the chosen token stay. Gradio's own way to do
// this loses a value that is set while it is still building the part.
function morph(old, now) {
  const wanted = [...now.childNodes];
  wanted.forEach((node, place) => {
    const there = old.childNodes[place];
    if (!there) old.append(node);
    else if (there.nodeName !== node.nodeName) there.replaceWith(node);
    else if (!node.attributes) {
      if (there.nodeValue !== node.nodeValue) there.nodeValue = node.nodeValue;
    } else {
      for (const name of there.getAttributeNames()) if (!node.hasAttribute(name)) there.removeAttribute(name);
      for (const { name, value } of node.attributes)
        if (there.getAttribute(name) !== value) there.setAttribute(name, value);
      morph(there, node);
    }
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

// Nothing may move under the pointer while a result is drawn, or a click or a brush stroke would land elsewhere.
// So the page scrolls by as much as the element that was last pointed at has moved.
let pointedAt = [];
for (const type of ["pointerover", "pointerdown"]) {
  document.addEventListener(
    type,
    (event) => (pointedAt = event.composedPath().filter((each) => each.id || each.matches?.(".vl, button"))),
  );
}

function holdingStill(change) {
  const anchor = pointedAt.find((element) => element.offsetParent); // the nearest that is still shown
  const before = anchor?.getBoundingClientRect().top;
  change();
  const moved = anchor?.offsetParent ? anchor.getBoundingClientRect().top - before : 0;
  if (moved) scrollBy(0, moved);
}

class Panel {
  mounted = {}; // each part's element, which Gradio builds only when its tab or accordion is first opened
  html = {};
  hashes = {};
  read = [];
  progress = {};
  stale = true;

  constructor(name, settings) {
    Object.assign(this, settings, { name });
  }

  get run() {
    return get(`${this.name}.run`);
  }

  // Whether to keep drawing it. A run is polled from any tab, because the server stops one that nobody polls.
  get wanted() {
    const isFolded = this.source && !Object.keys(this.mounted).length;
    return (this.tab === get("tab") && !isFolded) || (this.run && (this.progress.id !== this.run || this.busy));
  }

  get busy() {
    return BUSY.includes(this.progress.state);
  }

  get dependents() {
    return Object.values(panels).filter((panel) => panel.source === this.name);
  }

  get sourceResult() {
    return this.source && get(`${this.source}.result`);
  }

  get settled() {
    return !(this.drawing || this.settling || (this.stale && this.wanted) || this.busy);
  }

  mount(part, element) {
    this.mounted[part] = element;
    if (part === "status") inView.observe(element);
    else if (part in this.html) this.show(part);
    if (started && this.stale && !this.drawing) this.refresh();
    this.mark();
  }

  show(part) {
    if (!this.mounted[part]) return;
    const drawn = Object.assign(document.createElement("template"), { innerHTML: this.html[part] });
    markTerms(drawn.content);
    morph(this.mounted[part], drawn.content);
    showValues(this.mounted[part]);
  }

  async refresh() {
    this.stale = true;
    if (this.drawing || pendingActions[this.name] || !this.wanted) return;
    this.drawing = true;
    showActivity();
    while (this.stale && !pendingActions[this.name]) {
      this.changed = new Set();
      this.stale = false;
      const sourceResult = this.sourceResult;
      const reply = await call(`draw/${this.name}`, () => snapshot({ drawn: this.hashes }));
      if (reply.progress && reply.progress.id !== this.run) this.stale = true;
      else holdingStill(() => this.take(reply, sourceResult));
    }
    this.drawing = false;
    this.mark();
    showActivity();
  }

  take(reply, sourceResult) {
    this.drawnFrom = sourceResult;
    this.read = reply.read ?? [];
    this.stale ||= this.read.some((name) => this.changed.has(name));
    Object.assign(this.html, reply.parts);
    Object.assign(this.hashes, reply.hashes);
    const wasBusy = this.busy;
    this.progress = reply.progress ?? {};
    // A half-finished result is shorter than the one before it. Its parts keep their heights until it is done.
    const heights = Object.values(this.mounted).map((element) => [element, element.offsetHeight]);
    for (const [element, height] of heights) element.style.minHeight = this.busy ? `${height}px` : "";
    for (const part in reply.parts) this.show(part);
    this.inputs = this.progress.inputs ?? this.inputs;
    applyReply(reply);
    this.mark();
    if (wasBusy && !this.busy) for (const panel of this.dependents) panel.refresh();
    clearTimeout(this.timer);
    if (typeof reply.again === "number") this.timer = setTimeout(() => this.poll(), 1000 * reply.again);
  }

  // While a job waits in the queue only its place changes, so the server is spared drawing the panel.
  async poll() {
    if (!this.button || this.progress.state !== "waiting") return this.refresh();
    const { progress, again } = await call(`do/${this.name}.progress`, snapshot);
    if (progress?.state !== "waiting" || progress.id !== this.progress.id) return this.refresh();
    Object.assign(this.progress, progress);
    this.mark();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.poll(), 1000 * again);
  }

  notice(changed, edited) {
    for (const name of changed) this.changed?.add(name);
    if ([...this.read, `${this.source}.result`].some((name) => changed.has(name))) this.refresh();
    if (edited && this.live?.some((name) => changed.has(name))) {
      clearTimeout(this.settling);
      this.settling = setTimeout(() => this.rerunIfLive(), SETTLE_MS);
    }
    this.mark();
  }

  // After a live field has changed, runs the job again, unless another input has changed too.
  async rerunIfLive() {
    while (this.run && this.progress.id !== this.run && this.settling) await sleep(50);
    const names = differing(this.progress.asked);
    if (this.settling && names.length && names.every((name) => this.live.includes(name))) this.start();
    this.cancelRerun();
  }

  cancelRerun() {
    clearTimeout(this.settling);
    this.settling = null;
    this.mark();
    showActivity();
  }

  start() {
    const instead = this.run;
    pendingActions[this.name] = (pendingActions[this.name] ?? 0) + 1; // hold back drawing until the server has the run
    set({ [`${this.name}.run`]: randomName(8) });
    pendingActions[this.name] -= 1;
    act(`${this.name}.start`, { instead });
    this.cancelRerun();
  }

  stop() {
    this.cancelRerun();
    act(`${this.name}.stop`);
  }

  status(earlier) {
    const { id, state, text, share, asked } = this.progress;
    const moved = differing(asked);
    if (offline && this.run) return ["waiting", "No connection to the server. Nothing is lost: trying again…"];
    if (this.run && id !== this.run) return ["busy", id === undefined ? "Loading…" : "Starting…"];
    if (this.settling && moved.length && moved.every((name) => this.live.includes(name))) return ["busy", "Starting…"];
    if (this.busy) return ["busy", moved.length ? `Earlier run, as ${sayChanged(moved)}: ${text}` : text, share];
    if (state === "failed" && !moved.length) return ["error", text];
    if (earlier.length && this.run) {
      const { button } = differing(this.inputs).length ? this : panels[this.source];
      const stopped = state === "stopped" && !moved.length ? `${text} ` : "";
      return ["waiting", `${stopped}This result is earlier, as ${sayChanged(earlier)}: press ${button}.`];
    }
    return moved.length ? ["", ""] : [state ?? "", text ?? ""];
  }

  mark() {
    if (!this.button && !this.source) return;
    for (const panel of this.dependents) panel.mark();
    const earlier = [...differing(this.inputs), ...differing(panels[this.source]?.inputs)];
    const awaitsServer = Boolean(offline && (this.drawing || panels[this.source]?.drawing));
    const isBehind = this.drawnFrom !== this.sourceResult || awaitsServer;
    for (const [part, element] of Object.entries(this.mounted)) {
      if (part === "status") showStatus(element.firstElementChild, ...this.status(earlier));
      else element.toggleAttribute("data-earlier", earlier.length > 0 || isBehind);
    }
  }
}

function showStatus(line, state, text, share = null) {
  const [status, alert, bar] = line.children;
  line.className = `vl vl-status ${state}`;
  for (const [element, said] of [
    [status, state === "error" ? "" : text],
    [alert, state === "error" ? text : ""],
  ]) {
    if (element.textContent !== said) element.textContent = said;
  }
  bar.ariaValueNow = share && Math.round(100 * share);
  bar.firstElementChild.style.width = share ? `${100 * share}%` : "";
}

// When a status line is off screen or close to an edge, the stylesheet floats its progress or error into view.
// This uses a margin and not a threshold, which would flicker because floating shrinks the line's own place.
const inView = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) target.toggleAttribute("data-unseen", !isIntersecting);
  },
  { rootMargin: "-100px 0px" },
);

const panels = Object.fromEntries(Object.entries(site.panels).map(([name, each]) => [name, new Panel(name, each)]));

watchers.push((changed, edited) => {
  holdingStill(() => {
    for (const panel of Object.values(panels)) {
      panel.notice(changed, edited);
      if (changed.has("tab") && panel.tab === get("tab")) panel.refresh();
    }
  });
  showActivity();
});

// Another tab of this browser may have saved a case meanwhile.
window.addEventListener("focus", () => {
  if (started) for (const panel of Object.values(panels)) panel.refresh();
});
