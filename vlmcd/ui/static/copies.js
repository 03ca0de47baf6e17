// Keeps this browser's copies of the visitor's cases in step with the server: see ui/copies.py.
const address = (name) => `vlmcd/copies/${encodeURIComponent(name)}`;

async function ask(action, data) {
  const reply = await vlmcd.act(`copies.${action}`, data, (reply) => reply);
  if (reply.warnings.length) throw new Error(reply.warnings[0]);
  return reply;
}

async function catchUp() {
  const copies = await caches.open("vlmcd.cases");
  let now = (await ask("listing")).data;
  const held = JSON.parse(localStorage.getItem("vlmcd.copies")) ?? { disk: now.disk, versions: {} };
  if (held.disk !== now.disk) {
    for (const name in held.versions) {
      const copy = await copies.match(address(name));
      const sent = copy && (await upload(new File([await copy.blob()], name)));
      if (sent) await ask("restore", { files: JSON.stringify([sent.path]) });
    }
    now = (await ask("listing")).data;
  }
  for (const [name, version] of Object.entries(now.versions)) {
    if (held.versions[name] === version) continue;
    await copies.put(address(name), new Response(vlmcd.blobOf((await ask("fetch", { name })).download)));
  }
  for (const name in held.versions) if (!(name in now.versions)) await copies.delete(address(name));
  localStorage.setItem("vlmcd.copies", JSON.stringify(now));
}

// After a failure the copies stay as they were, and the next occasion tries again.
const inTurn = () => navigator.locks?.request("vlmcd.copies", catchUp).catch(console.warn);

document.addEventListener("vlmcd:acted", ({ detail }) => /^cases[.-]/.test(detail) && inTurn());
let afterSave; // notes are saved at every pause in typing, which is too often to copy a whole file
vlmcd.watch((changed) => {
  if (changed.has("tab") && vlmcd.get("tab") === "cases") inTurn();
  if (!changed.has("saved")) return;
  clearTimeout(afterSave);
  afterSave = setTimeout(inTurn, 1500);
});
inTurn();
