// The pad on which CRG's boxes are dragged. It edits the same field as the text box beside it.
const pad = element.querySelector(".vl-pad");
const layer = pad.lastElementChild;
const boxes = () =>
  vlmcd
    .get("ask.boxes")
    .split(";")
    .map((text) => text.trim())
    .filter(Boolean);

function draw(texts = boxes()) {
  layer.replaceChildren(
    ...texts.map((text) => {
      const [left, top, right, bottom] = text.split(",").map((side) => 100 * parseFloat(side));
      const box = document.createElement("i");
      box.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
      return box;
    }),
  );
}

function withDragged(points) {
  const [[x0, y0], [x1, y1]] = [points[0], points.at(-1)];
  if (x0 === x1 || y0 === y1) return boxes();
  return [...boxes(), [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)].join(", ")];
}

vlmcd.pad(pad, {
  picture: () => vlmcd.get("ask.picture"),
  draw,
  drag: (points) => draw(withDragged(points)),
  drop: (points) => vlmcd.set({ "ask.boxes": withDragged(points).join("; ") }),
});
