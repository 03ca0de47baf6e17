// Unpacks a case's charts and token inspector when they are first opened. render/saved.py packs them.
for (const details of document.querySelectorAll("details[data-packed]")) {
  const unpack = async () => {
    const bytes = Uint8Array.from(atob(details.dataset.packed), (character) => character.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    details.insertAdjacentHTML("beforeend", await new Response(stream).text());
  };
  details.addEventListener("toggle", unpack, { once: true });
}
