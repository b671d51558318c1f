// The recent changes, and the browser of keys.

import { byId, element, get, pause } from "./common.js";

const CHANGES_SHOWN = 100;
const PAGE = 50;
const VALUE_SHOWN = 20_000;

export async function followChanges() {
  const list = byId("changes");
  const add = (op, key) => {
    const time = new Date().toLocaleTimeString([], { hour12: false });
    list.prepend(element("li", "", element("span", "quiet", time), element("span", "", op), element("bdi", "", key)));
    while (list.children.length > CHANGES_SHOWN) list.lastChild.remove();
  };
  for (let since = ""; ; await pause(250)) {
    try {
      const answer = await get("v1/changes", { since, wait: "20s" }, { timeoutMs: 30_000 });
      if (answer.reset && since) add("reset", "some changes are not listed");
      answer.changes.slice(-CHANGES_SHOWN).forEach(({ op, key }) => add(op, key));
      since = answer.version;
    } catch {
      // The verdict at the top of the page says what is wrong.
      await pause(2000);
    }
  }
}

let latestSearch = 0;

export async function listKeys(prefix, after = null) {
  const search = ++latestSearch;
  const [list, note, more] = ["keys", "keys-note", "more"].map(byId);
  try {
    // What a stale node holds is worth seeing too.
    const options = { headers: { "Cache-Control": "max-stale" } };
    const page = await get("v1/entries", { prefix, limit: PAGE, ...(after && { after }) }, options);
    if (search !== latestSearch) return;
    const items = page.entries.map(item);
    if (after) list.append(...items);
    else list.replaceChildren(...items);
    if (after) items[0]?.firstChild.focus();
    note.textContent = list.children.length === 0 ? "No entry has this prefix." : "";
    more.hidden = page.next === null;
    more.onclick = () => listKeys(prefix, page.next);
  } catch (error) {
    note.textContent = error.message;
  }
}

function item({ key, value, value_base64, version }) {
  const text = value ?? value_base64;
  const remarks = [version, value === undefined && "in base64", text.length > VALUE_SHOWN && "shown in part"];
  return element(
    "details",
    "",
    element("summary", "", element("bdi", "", key)),
    element("div", "quiet", remarks.filter(Boolean).join(", ")),
    element("pre", "", text.slice(0, VALUE_SHOWN)),
  );
}
