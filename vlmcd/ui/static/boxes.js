// The pad on which CRG's boxes are drawn. Its value is the text of the boxes field, and its picture is the
// Ask tab's. Gradio provides `element`, `props`, `trigger` and `watch`.
const pad = element.querySelector(".vl-pad");
const [picture, layer] = pad.children;
const input = document.getElementById("ask-picture");
let start = null;

const boxes = () => String(props.value ?? "").split(";").filter((text) => text.trim());

function draw(texts = boxes()) {
  const source = input.querySelector("img")?.src;
  pad.hidden = !source;
  if (source && picture.src !== source) picture.src = source;
  layer.replaceChildren(
    ...texts.map((text) => {
      const [left, top, right, bottom] = text.split(",").map((side) => 100 * parseFloat(side));
      const box = document.createElement("i");
      box.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
      return box;
    }),
  );
}

function point({ clientX, clientY }) {
  const { left, top, width, height } = pad.getBoundingClientRect();
  const share = (value) => Math.round(100 * Math.min(1, Math.max(0, value))) / 100;
  return [share((clientX - left) / width), share((clientY - top) / height)];
}

function withDragged(event) {
  const [[x0, y0], [x1, y1]] = [start, point(event)];
  if (x0 === x1 || y0 === y1) return boxes();
  return [...boxes(), [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)].join(", ")];
}

function commit(texts) {
  props.value = texts.map((text) => text.trim()).join("; ");
  draw();
  trigger("input");
}

pad.addEventListener("pointerdown", (event) => {
  start = point(event);
  pad.setPointerCapture(event.pointerId);
});
pad.addEventListener("pointermove", (event) => start && draw(withDragged(event)));
pad.addEventListener("pointerup", (event) => {
  if (start) commit(withDragged(event));
  start = null;
});
element.querySelector("button").addEventListener("click", () => commit([]));
new MutationObserver(() => draw()).observe(input, { subtree: true, childList: true, attributeFilter: ["src"] });
watch("value", () => draw());
draw();
