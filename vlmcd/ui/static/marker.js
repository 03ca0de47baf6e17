// Sends the words that are selected in the texts above with each marking button. `element` holds the buttons.
const texts = () => element.closest("[id$=-marker]").querySelectorAll("[data-text]");

function selected() {
  const range = getSelection().rangeCount ? getSelection().getRangeAt(0) : null;
  const found = [...texts()]
    .filter((text) => range?.intersectsNode(text))
    .map((text) => {
      const [before, words] = [new Range(), new Range()];
      words.selectNodeContents(text); // a triple click selects past the end
      if (text.contains(range.startContainer)) words.setStart(range.startContainer, range.startOffset);
      if (text.contains(range.endContainer)) words.setEnd(range.endContainer, range.endOffset);
      before.setStart(text, 0);
      before.setEnd(words.startContainer, words.startOffset);
      return { text: text.dataset.text, before: before.toString(), words: words.toString() };
    });
  const [first, second] = found.filter(({ words }) => words.trim());
  return second ? {} : (first ?? {});
}

// A press would otherwise clear the selection.
element.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
element.addEventListener("click", ({ target }) => {
  const { mark, said } = target.closest("button")?.dataset ?? {};
  if (!mark) return;
  vlmcd.act(mark, { said, ...selected() });
  getSelection().removeAllRanges();
});
