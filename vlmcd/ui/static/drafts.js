// The panels that save what is typed, as ui/drafts.py describes. They wait for a pause in the typing.

const TYPING_PAUSE_MS = 400;

class DraftsPanel extends Panel {
  pause = null;
  unsent = false; // edits are sent even if the visitor has moved on to another tab

  get wanted() {
    return this.unsent || super.wanted;
  }

  get settled() {
    return !this.unsent && super.settled;
  }

  notice(changed, edited) {
    if (edited && this.tab === get("tab") && this.typed.some((name) => changed.has(name))) {
      this.unsent = true;
      clearTimeout(this.pause);
      this.pause = setTimeout(() => this.send(), TYPING_PAUSE_MS);
    } else if (this.pause && changed.has("tab")) this.send();
    else super.notice(changed, edited);
  }

  send() {
    clearTimeout(this.pause);
    this.pause = null;
    this.refresh();
  }

  take(reply) {
    super.take(reply);
    this.unsent = Boolean(this.pause) || this.stale;
  }

  // An ordinary request would be cancelled when the page closes.
  sendOnLeaving() {
    if (!this.unsent) return;
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: snapshot().body };
    fetch(`vlmcd/draw/${this.name}`, { ...request, keepalive: true }).catch(() => {});
  }
}

for (const [name, settings] of Object.entries(site.panels)) {
  if (!settings.typed) continue;
  panels[name] = new DraftsPanel(name, settings);
  window.addEventListener("pagehide", () => panels[name].sendOnLeaving());
}
values.visit ??= randomName(8);
