// The pad for Your own view. It keeps strokes, which the server paints on the picture at its full size.
const pad = element.querySelector(".vl-pad");
const [picture, canvas] = pad.children;
const strokes = () => vlmcd.get("ask.strokes");
const withDragged = (points) => [...strokes(), { width: vlmcd.get("ask.brush"), points: points.slice(0, 500) }];

function draw(all = strokes()) {
  const { naturalWidth: width, naturalHeight: height } = picture;
  Object.assign(canvas, { width, height });
  const brush = Object.assign(canvas.getContext("2d"), { lineCap: "round", lineJoin: "round" });
  for (const stroke of all) {
    brush.lineWidth = stroke.width * Math.max(width, height);
    brush.beginPath();
    for (const [x, y] of [stroke.points[0], ...stroke.points]) brush.lineTo(x * width, y * height);
    brush.stroke();
  }
}

vlmcd.pad(pad, {
  picture: () => vlmcd.get("ask.contrast") || vlmcd.get("ask.picture"),
  draw,
  drag: (points) => draw(withDragged(points)),
  drop: (points) => vlmcd.set({ "ask.strokes": withDragged(points) }),
});
element.querySelector(".vl-undo").onclick = () => vlmcd.set({ "ask.strokes": strokes().slice(0, -1) });
