// The page's state: every field's value. Each browser tab has its own, which survives a reload.
// `site` comes from `Site.description`. The scripts that `theme.head` joins share one scope.

// A browser that is set to block storage throws at any use of it. The page then works until it is closed.
function stored(storage, name, value) {
  try {
    if (value !== undefined) window[storage].setItem(name, JSON.stringify(value));
    return JSON.parse(window[storage].getItem(name));
  } catch {
    return value;
  }
}

const randomName = (bytes) =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join("");

const key = stored("localStorage", "vlmcd.key") ?? stored("localStorage", "vlmcd.key", randomName(24));
const values = stored("sessionStorage", "vlmcd.fields") ?? structuredClone(site.first);
const watchers = [];
const editedAt = {};
let edits = 0;

const subjectOf = (name) => site.fields[name].about.map(get).join("\n");

function valuesBySubject(name) {
  values[name] ??= {};
  return values[name];
}

function get(name) {
  const field = site.fields[name];
  return (field?.about.length ? values[name]?.[subjectOf(name)] : values[name]) ?? field?.default;
}

function same(a, b) {
  const sorted = (value) => JSON.stringify(Array.isArray(value) ? value.toSorted() : value);
  return sorted(a) === sorted(b);
}

// Sets `fields` for the subjects that are then on screen, and `bySubject` for the subjects that it names.
// A server's reply passes `since`, the number of edits at its request, so that it does not undo later edits.
function set(fields = {}, bySubject = {}, since = null) {
  const changed = new Set();
  const put = (name, holder, place, value) => {
    const edit = `${name}\n${place}`;
    if (since === null) editedAt[edit] = ++edits;
    else if (editedAt[edit] > since) return;
    if (same(holder[place] ?? null, value)) return;
    if (value === null) delete holder[place];
    else holder[place] = value;
    changed.add(name);
  };
  const depth = (name) => site.fields[name].about.length; // a field's subject must be set before the field
  const known = Object.keys(fields).filter((name) => name in site.fields);
  for (const name of known.sort((a, b) => depth(a) - depth(b))) {
    if (depth(name)) put(name, valuesBySubject(name), subjectOf(name), fields[name]);
    else put(name, values, name, fields[name]);
  }
  for (const [name, entries] of Object.entries(bySubject)) {
    for (const [subject, value] of Object.entries(entries)) put(name, valuesBySubject(name), subject, value);
  }
  if (!changed.size) return;
  stored("sessionStorage", "vlmcd.fields", values);
  for (const watch of watchers) watch(changed, since === null);
}

// When the server names an uploaded picture, whatever was already typed about it moves to the new name.
function renameSubjects(old, name) {
  for (const [field, { about }] of Object.entries(site.fields)) {
    if (!about.length || !values[field]) continue;
    const entries = Object.entries(values[field]).map(([subject, value]) => [subject.replace(old, name), value]);
    values[field] = Object.fromEntries(entries);
  }
}
