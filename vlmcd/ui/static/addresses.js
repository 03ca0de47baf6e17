// Gives each lesson an address, such as #learn/cutoff, so that any link can open it and Back returns.

// Opens what the address names, or else `otherTab`.
function followAddress(otherTab) {
  const [, lesson] = location.hash.match(/^#learn\/([\w-]+)$/) ?? [];
  if (lesson) set({ "learn.lesson": lesson });
  const tab = lesson ? "learn" : otherTab;
  if (tab) gradio.openTab(tab);
}

// A link to a lesson makes a history entry with no state. Going back from it to the first entry does too.
window.addEventListener("popstate", () => followAddress(history.state?.tab ?? site.fields.tab.default));

watchers.push((changed) => {
  if (!started || !["tab", "learn.lesson", "results.open"].some((name) => changed.has(name))) return;
  const hash = get("tab") === "learn" ? `#learn/${get("learn.lesson")}` : "";
  history.replaceState({ tab: get("tab") }, "", location.pathname + location.search + hash);
  window.scrollTo(0, 0);
  if (document.activeElement.matches(".vl-onward .next")) document.querySelector(".vl-lesson h2").focus();
});
