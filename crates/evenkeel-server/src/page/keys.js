// The browser of keys. It lists keys alone, and fetches a value when its key is opened.

import { ask, button, byId, element, get, setText, showEach } from "./common.js";
import { addHistory, attempt } from "./history.js";
import { value } from "./values.js";

const PAGE = 50;
const MOST_KEYS = 10_000;
// What a stale node holds is worth seeing too.
const ANY_AGE = { "Cache-Control": "max-stale" };

let search = { prefix: "", limit: PAGE };
let shownFor = null;

export function searchKeys(prefix) {
  search = { prefix, limit: PAGE };
  return showKeys();
}

export function forgetKeys() {
  [search, shownFor] = [{ ...search }, null];
  byId("keys").replaceChildren();
}

// With a version, it asks only if that is not the one that it shows.
export async function showKeys(version = null) {
  if (version !== null && version === shownFor) return;
  const [list, note, more, asked] = [...["keys", "keys-note", "more"].map(byId), search];
  const page = await fetchKeys(asked).catch((error) => ({ error, keys: [], next: null, version: null }));
  if (asked !== search) return;
  showEach(list, page.keys, ({ key }) => key, item, update);
  const isCapped = page.next !== null && asked.limit >= MOST_KEYS;
  const remark = page.keys.length === 0 ? "No entry has this prefix." : isCapped ? "There are more. Give a longer prefix." : "";
  setText(note, page.error?.message ?? remark, page.error ? "bad" : "quiet");
  shownFor = page.version;
  more.hidden = page.next === null || isCapped;
  more.onclick = async () => {
    search = { ...asked, limit: asked.limit + PAGE };
    await showKeys();
    list.children[asked.limit]?.firstChild.focus();
  };
}

// A page ends early where values are large.
async function fetchKeys({ prefix, limit }) {
  let page = await get("v1/keys", { prefix, limit }, ANY_AGE);
  while (page.next !== null && page.keys.length < limit) {
    const rest = await get("v1/keys", { prefix, after: page.next, limit: limit - page.keys.length }, ANY_AGE);
    page = { ...page, keys: [...page.keys, ...rest.keys], next: rest.next };
  }
  return page;
}

function item({ key }) {
  const made = element("details", "", element("summary", "heading", element("bdi", "", key), element("span", "quiet")), element("div", ""));
  made.ontoggle = () => load(made);
  return made;
}

function update(shown, { bytes, version }) {
  setText(shown.firstChild.lastChild, `${bytes.toLocaleString()} B`);
  if (shown.dataset.version === version) return;
  shown.dataset.version = version;
  load(shown);
}

async function load(shown) {
  if (!shown.open) return;
  const [key, body, past] = [shown.dataset.id, element("div", ""), element("div", "")];
  // An answer that a later one overtakes then fills an element that is no longer on the page.
  shown.lastChild.replaceWith(body);
  await attempt(body, async () => {
    const bytes = new Uint8Array(await (await ask("v1/entry", { key }, ANY_AGE)).arrayBuffer());
    const history = button("History", () => {
      past.replaceChildren();
      attempt(past, () => addHistory(past, key));
    });
    body.append(element("div", "quiet", shown.dataset.version), ...value(key, bytes), history, past);
  });
}
