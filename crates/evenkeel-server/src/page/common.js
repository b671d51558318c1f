// Asking the API, and showing its answers. Users' text only ever becomes text nodes.

const TOKEN = "evenkeel-token";

export class Unauthorized extends Error {}

export const byId = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const setToken = (token) => sessionStorage.setItem(TOKEN, token);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function button(label, onclick) {
  return Object.assign(element("button", "", label), { type: "button", onclick });
}

// Setting the same text again would end a selection, and have a screen reader repeat it.
export function setText(target, text, className = target.className) {
  if (target.textContent !== text) target.textContent = text;
  target.className = className;
}

// Gives a parent one child for each item. A child whose id stays is not moved or made again, so it keeps focus and selection.
export function showEach(parent, items, idOf, make, update = () => {}) {
  const ids = new Set(items.map(idOf));
  [...parent.children].filter((child) => !ids.has(child.dataset.id)).forEach((child) => child.remove());
  const kept = new Map([...parent.children].map((child) => [child.dataset.id, child]));
  let next = parent.firstElementChild;
  for (const item of items) {
    const child = kept.get(idOf(item)) ?? make(item);
    child.dataset.id = idOf(item);
    update(child, item);
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

// Each row has an id, and cells that are a text and perhaps a class. The columns are named in the table's head.
export function showRows(body, rows) {
  const labels = [...body.parentElement.querySelectorAll("th")].map((heading) => heading.textContent);
  const cell = (label) => {
    const made = element("td", "");
    made.dataset.label = label;
    return made;
  };
  const fill = (row, { cells }) => cells.forEach(([text, tone = ""], at) => setText(row.cells[at], text || "–", tone));
  showEach(body, rows, ({ id }) => id, () => element("tr", "", ...labels.map(cell)), fill);
}

// Paths are relative to this file, so that the page works under a proxy's prefix and wherever a host mounts it.
export async function ask(path, query = {}, headers = {}) {
  const token = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  const options = { headers: { ...headers, ...token }, signal: AbortSignal.timeout(8000) };
  const url = new URL(`../${path}?${new URLSearchParams(query)}`, import.meta.url);
  const answer = await fetch(url, options).catch(() => {
    throw new Error("This server does not answer.");
  });
  if (answer.status === 401) throw new Unauthorized("The server did not accept the token.");
  if (answer.ok) return answer;
  const problem = await answer.json().catch(() => null);
  throw new Error(problem?.detail ?? `A proxy answers ${answer.status} in this server's place.`);
}

export async function get(...request) {
  return (await ask(...request)).json().catch(() => {
    throw new Error("The answer is cut short, or is not this server's.");
  });
}
