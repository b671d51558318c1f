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

// Paths are relative to this file, so that the page works under a proxy's prefix and wherever a host mounts it.
export async function get(path, query = {}, { headers = {}, timeoutMs = 8000 } = {}) {
  const token = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  const options = { headers: { ...headers, ...token }, signal: AbortSignal.timeout(timeoutMs) };
  const url = new URL(`../${path}?${new URLSearchParams(query)}`, import.meta.url);
  const answer = await fetch(url, options).catch(() => {
    throw new Error("This server does not answer.");
  });
  if (answer.status === 401) throw new Unauthorized();
  const body = await answer.json();
  if (!answer.ok) throw new Error(body.detail);
  return body;
}
