// Picture fields: Gradio's own control for each, and pads to draw on.

const UPLOADED = "upload:";
const pictureUrl = (value) =>
  value && !value.startsWith(UPLOADED) ? new URL(`vlmcd/pictures/${value}`, location).href : null;

// The value for Gradio's picture control. It already shows a fresh upload, so that needs no change.
function pictureOf(name) {
  if (get(name).startsWith(UPLOADED)) return gradio.NO_CHANGE;
  return get(name) ? gradio.fileData(get(name), pictureUrl(get(name))) : null;
}

function picked(name, file) {
  const value = file ? UPLOADED + file.path : "";
  if (value === get(name) || /^[0-9a-f]+$/.test(file?.path)) return; // the control only repeats what it was told
  set({ [name]: value });
  if (value) receive(name);
}

function receive(name) {
  const value = get(name);
  act(`${name}.receive`, {}, (reply) => {
    if (reply.fields?.[name]) renameSubjects(value, reply.fields[name]);
    if (get(name) === value) applyReply(reply);
  });
}

// `redraw` makes Gradio ask for `pictureOf`.
function mountPicture(name, redraw) {
  let shown = site.first[name];
  function follow() {
    if (shown === get(name)) return;
    shown = get(name);
    redraw();
  }
  watchers.push(follow);
  if (get(name).startsWith(UPLOADED)) receive(name);
  follow();
}

// `drag` and `drop` are given the pointer's path so far, in shares of the picture.
function pad(element, { picture, draw, drag, drop }) {
  const image = element.querySelector("img");
  let points = null;
  const extend = ({ clientX, clientY }) => {
    const { left, top, width, height } = element.getBoundingClientRect();
    const share = (value) => Math.round(100 * Math.min(1, Math.max(0, value))) / 100;
    const point = [share((clientX - left) / width), share((clientY - top) / height)];
    if (String(point) !== String(points.at(-1))) points.push(point);
    return points;
  };
  const follow = () => {
    const url = pictureUrl(picture());
    element.hidden = !url;
    if (url && image.src !== url) image.src = url;
    if (!points) draw();
  };
  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    points = [];
    drag(extend(event));
  };
  element.onpointermove = (event) => points && drag(extend(event));
  element.onpointerup = (event) => {
    const path = points && extend(event);
    points = null;
    if (path) drop(path);
  };
  image.onload = follow;
  watchers.push(follow);
  follow();
}

// An own view belongs to its picture, so the method that needs one does not carry over to the next picture.
watchers.push((changed) => {
  const hasOwnView = get("ask.contrast") || get("ask.strokes").length;
  if (changed.has("ask.picture") && get("ask.method") === "own" && !hasOwnView) {
    set({ "ask.method": site.fields["ask.method"].default });
  }
});

Object.assign(vlmcd, { picked, pictureOf, mountPicture, pad });
