// Gives each lesson an address, such as #learn/cutoff, so that any link can open it and Back returns.
// The teacher's link is #class/KEY. A browser never sends that part in an address, so no log holds it.

// Opens what the address names, or else `otherTab`.
function followAddress(otherTab) {
  const [, lesson] = location.hash.match(/^#learn\/([\w-]+)$/) ?? [];
  if (lesson) set({ "learn.lesson": lesson });
  const [, teacherKey] = location.hash.match(/^#class\/(\w+)$/) ?? [];
  if (teacherKey) {
    set({ "class.key": teacherKey });
    history.replaceState({ tab: "class" }, "", location.pathname + location.search); // a projector would show it
  }
  const tab = lesson ? "learn" : teacherKey ? "class" : otherTab;
  if (tab) gradio.openTab(tab);
}

// A link to a lesson makes a history entry with no state. Going back from it to the first entry does too.
window.addEventListener("popstate", () => followAddress(history.state?.tab ?? site.fields.tab.default));

watchers.push((changed) => {
  if (!started || !["tab", "learn.lesson", "results.open", "class.chosen"].some((name) => changed.has(name))) return;
  const hash = get("tab") === "learn" ? `#learn/${get("learn.lesson")}` : "";
  history.replaceState({ tab: get("tab") }, "", location.pathname + location.search + hash);
  window.scrollTo(0, 0);
  if (document.activeElement.matches(".vl-onward .next")) document.querySelector(".vl-lesson h2").focus();
});
