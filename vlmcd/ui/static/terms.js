// Technical terms explain themselves when they are pressed, and link to their lessons.

// Each has the words that name it, its explanation and its lesson.
const TERMS = [
  [
    /\bfirst token\b/i,
    "A model writes in tokens, which are words or parts of words. In a short answer, the first token is the answer.",
    "prior",
  ],
  [
    /\bL2\b/,
    "A distance between two sets of probabilities. Here it says how much a changed picture changes the first token: 0 is not at all.",
    "views",
  ],
  [
    /\bGain\b/,
    "How much more probable the true answer becomes if this view is the one that is subtracted.",
    "subtraction",
  ],
  [
    /\bviews?\b/,
    "A copy of the picture, changed on purpose. What the model still says about a spoiled copy owes little to the picture.",
    "views",
  ],
  [
    /\bVSCoDe\b/,
    "A method that shows the model several spoiled copies of the picture, picks the one that misleads it most, and pushes the answer the other way.",
    "subtraction",
  ],
  [
    /\bcutoff\b/,
    "A rule that keeps only the tokens that the model itself finds likely, so that a method cannot choose nonsense.",
    "cutoff",
  ],
  [
    /\bEOS\b/,
    "End of sequence: the token with which a model ends its text. p(EOS) is how much it wants to stop.",
    "captions",
  ],
  [
    /\bCOCO\b/,
    "A public set of photos in which people labelled 80 kinds of everyday object. Captions are checked for those.",
    "captions",
  ],
  [
    /\badapter\b/,
    "A small set of extra weights that changes how the model writes. This one is trained to make it stop later.",
    "captions",
  ],
];
// Our own prose. A visitor's or a model's text, and anything that can already be pressed, is left as it is.
const PROSE =
  ".vl-headline, .vl-sentence, .vl-heading, .vl-how, .vl-caption-title, .vl-gain, .vl-distance, .vl-step caption";
const NOT_PROSE = "a, button, label, summary, .vl-question, .vl-struck, .vl-term, .vl-lesson";

// Marks the first use of each term.
function markTerms(root) {
  const prose = [...root.querySelectorAll(PROSE)];
  TERMS.forEach(([words], index) => {
    if (root.querySelector(`[data-term="${index}"]`)) return;
    for (const element of prose.filter((each) => words.test(each.textContent))) {
      const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
      while (walker.nextNode()) {
        const text = walker.currentNode;
        const found = !text.parentElement.closest(NOT_PROSE) && text.data.match(words);
        if (!found) continue;
        const range = new Range();
        range.setStart(text, found.index);
        range.setEnd(text, found.index + found[0].length);
        const term = Object.assign(document.createElement("dfn"), {
          className: "vl-term",
          role: "button",
          tabIndex: 0,
        });
        term.dataset.term = index;
        range.surroundContents(term);
        return;
      }
    }
  });
}

function explainTerm(term) {
  const [, explanation, lesson] = TERMS[term.dataset.term];
  const popover = document.getElementById("term");
  popover.querySelector("p").textContent = explanation;
  popover.querySelector("a").href = `#learn/${lesson}`;
  popover.showPopover();
  const { left, bottom } = term.getBoundingClientRect();
  popover.style.left = `${scrollX + Math.max(8, Math.min(left, innerWidth - popover.offsetWidth - 8))}px`;
  popover.style.top = `${scrollY + bottom + 6}px`;
  popover.querySelector("a").focus();
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".vl-term")) explainTerm(target);
  if (target.matches("#term a")) target.parentElement.hidePopover();
});
document.addEventListener("keydown", (event) => {
  if (!event.target.matches(".vl-term") || !["Enter", " "].includes(event.key)) return;
  event.preventDefault();
  explainTerm(event.target);
});
