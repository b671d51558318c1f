// Signs in if it must, and then keeps the page current.

import { showMembers, showStatus, showVerdict } from "./cluster.js";
import { Unauthorized, byId, get, hasToken, pause, setToken } from "./common.js";
import { followChanges, listKeys } from "./keys.js";

const REFRESH_MS = 1000;

async function signIn() {
  showVerdict("", "Not signed in");
  byId("token-error").textContent = hasToken() ? "The server did not accept that token." : "";
  [byId("main").hidden, byId("sign-in").hidden] = [true, false];
  byId("token").focus();
  await new Promise((resolve) => byId("sign-in").addEventListener("submit", resolve, { once: true }));
  // A header can hold only ASCII, and so can a token.
  setToken(byId("token").value.trim().replace(/[^!-~]/g, "?"));
  byId("token").value = "";
}

async function refresh() {
  const status = await get("v1/status");
  if (byId("main").hidden) {
    [byId("main").hidden, byId("sign-in").hidden] = [false, true];
    listKeys(byId("prefix").value);
  }
  showStatus(status);
  showMembers((await get("v1/nodes")).nodes);
  if (!status.fresh) showVerdict("bad", "This node is stale");
}

document.addEventListener("submit", (event) => event.preventDefault());
byId("search").addEventListener("submit", () => listKeys(byId("prefix").value));

for (let following = null; ; ) {
  try {
    // Asking for the members makes those that are behind report, so a page that nobody sees does not ask.
    if (!document.hidden) await refresh();
    following ??= followChanges();
  } catch (error) {
    if (error instanceof Unauthorized) {
      await signIn();
      continue;
    }
    showVerdict("bad", error.message);
  }
  await pause(REFRESH_MS);
}
