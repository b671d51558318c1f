// The timeline, and one key's history. Both come from the store, with its times.

import { button, byId, element, get, setText, showEach } from "./common.js";
import { diff } from "./values.js";

const PAGE = 25;
const MOST_COMMITS = 1000;
const CHANGES_NAMED = 3;
const REST = 5;

let wanted = PAGE;
let shownFor = null;
let newest = null;
let restsUntil = 0;

export function forgetTimeline() {
  [shownFor, newest, restsUntil] = [null, null, 0];
  byId("changes").replaceChildren();
}

// For a token with a narrow scope, the server may read all of the history. So a slow answer is asked for less often.
export async function followTimeline(version) {
  const began = performance.now();
  if (began < restsUntil) return;
  restsUntil = Infinity;
  await showTimeline(version);
  restsUntil = began + REST * (performance.now() - began);
}

async function showTimeline(version) {
  if (shownFor === `${version} ${wanted}`) return;
  const older = byId("older");
  try {
    const asked = (newest = get("v1/log", { limit: wanted }));
    const log = await asked;
    if (asked !== newest) return;
    const gaps = log.gaps.map((gap) => ({ gap, revision: gap.last, version: `${gap.first} ${gap.last}` }));
    const items = [...log.records, ...gaps].sort((a, b) => b.revision - a.revision);
    showEach(byId("changes"), items, (item) => item.version, (item) => (item.gap ? gap(item.gap) : commit(item)));
    setText(byId("changes-note"), items.length === 0 ? "No commit is on record." : "", "quiet");
    older.hidden = log.next === null || wanted >= MOST_COMMITS;
    older.onclick = () => {
      wanted = Math.min(2 * wanted, MOST_COMMITS);
      showTimeline(version);
    };
    shownFor = `${version} ${wanted}`;
  } catch (error) {
    byId("changes").replaceChildren();
    setText(byId("changes-note"), error.message, "bad");
  }
}

// Adds a page of a key's commits, each with its diff.
export async function addHistory(parent, key, before = null) {
  const log = await get("v1/history", { key, limit: PAGE, ...(before && { before }) });
  const described = (record) => element("div", "past", element("div", "heading", ...heading(record)), ...record.diffs.map(diff));
  parent.append(...log.records.map(described), ...log.gaps.map(gap));
  if (log.next === null) return;
  const older = button("Older", () => attempt(parent, () => addHistory(parent, key, log.next).then(() => older.remove())));
  parent.append(older);
}

export async function attempt(parent, load) {
  await load().catch((error) => parent.append(element("p", "bad", error.message)));
}

function heading({ time, author, message }) {
  const when = element("time", "quiet", new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "medium", hour12: false }));
  when.dateTime = time;
  return [when, element("bdi", "author", author), element("bdi", "message", message)];
}

function commit(record) {
  const { version, changes } = record;
  const named = changes.slice(0, CHANGES_NAMED).map(({ op, key }) => element("bdi", "", `${op} ${key}`));
  const rest = changes.length > CHANGES_NAMED ? [`and ${changes.length - CHANGES_NAMED} more`] : [];
  const body = element("div", "");
  const made = element("details", "", element("summary", "heading", ...heading(record), ...named, ...rest), body);
  made.ontoggle = () =>
    made.open &&
    attempt(body, async () => {
      body.replaceChildren(element("div", "quiet", version));
      const shown = await get(`v1/commits/${version}`);
      if (!shown.has_values) body.append(element("p", "slow", "The values that it replaced were too many or too large to keep."));
      const touches = changes.filter(({ op }) => op.startsWith("touch"));
      body.append(...shown.diffs.map(diff), ...touches.map(({ op, key }) => element("div", "", element("bdi", "", `${op} ${key}`))));
    });
  return made;
}

function gap({ first, last }) {
  return element("div", "quiet", first === last ? `Revision ${first} is not on record.` : `Revisions ${first} to ${last} are not on record.`);
}
