// A click on a word of the result opens the Why? section `name`, and maps that word.

const TEXTS = ".vl-said, .vl-written";

function offsetAt(text, x, y) {
  const walker = document.createTreeWalker(text, NodeFilter.SHOW_TEXT);
  const range = new Range();
  let offset = 0; // in code points, as Python counts
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (node.parentElement.closest(".vl-unseen, .vl-struck, .vl-chip, .vl-muted")) continue;
    let unit = 0;
    for (const letter of node.data) {
      range.setStart(node, unit);
      unit += letter.length;
      range.setEnd(node, unit);
      const { left, right, top, bottom } = range.getBoundingClientRect();
      if (/[\p{L}\p{N}]/u.test(letter) && left <= x && x <= right && top <= y && y <= bottom) return offset;
      offset += 1;
    }
  }
  return null;
}

document.addEventListener("click", ({ target, clientX, clientY }) => {
  const summary = target.closest(`#${name.replace("-why", "-summary")}`);
  const text = summary && target.closest(TEXTS);
  if (!text || text.matches(".writing") || !getSelection().isCollapsed) return;
  const offset = offsetAt(text, clientX, clientY);
  if (offset === null) return;
  const place = [...summary.querySelectorAll(TEXTS)].indexOf(text);
  vlmcd.set({ [`${name}.text`]: place, [`${name}.offset`]: offset, [`${name}.extra`]: "" });
  vlmcd.run(`${name}-map`);
  const section = document.getElementById(name);
  vlmcd.unfold(section);
  setTimeout(() => section.scrollIntoView({ behavior: "smooth", block: "start" }), 100);
});
