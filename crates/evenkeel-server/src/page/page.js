// Keeps the page current, and says so when it is not.

import { showMembers, showStatus, showVerdict } from "./cluster.js";
import { Unauthorized, byId, get, hasToken, pause, setText, setToken } from "./common.js";
import { followTimeline, forgetTimeline } from "./history.js";
import { forgetKeys, searchKeys, showKeys } from "./keys.js";

const REFRESH_MS = 1000;
// A server that hangs gives no error for longer than this.
const OLD_AFTER_MS = 4000;

let refreshedAt = null;
let isFailing = false;

function showAge() {
  const ageMs = refreshedAt === null ? 0 : performance.now() - refreshedAt;
  const isOld = refreshedAt !== null && (isFailing || ageMs > OLD_AFTER_MS);
  byId("main").classList.toggle("old", isOld);
  setText(byId("age"), isOld ? `What is shown is ${Math.round(ageMs / 1000)} s old.` : "");
  if (isOld && !isFailing) showVerdict("slow", "Waiting for the server…");
}

async function refresh() {
  const status = await get("v1/status");
  byId("main").hidden = false;
  byId("sign-in").hidden = true;
  showStatus(status);
  // A node that is cut off from its store can still say how it is, and what it holds.
  showKeys(status.version);
  showMembers((await get("v1/nodes")).nodes, status);
  refreshedAt = performance.now();
  followTimeline(status.version);
}

function showFailure(error) {
  const needsToken = error instanceof Unauthorized;
  const isNews = byId("sign-in").hidden;
  showVerdict(needsToken ? "" : "bad", needsToken ? "Not signed in" : error.message);
  setText(byId("sign-in-label"), needsToken ? "This server needs a token. One that only reads is enough." : "If it needs a token, you can enter that meanwhile.");
  setText(byId("token-error"), needsToken && hasToken() ? "The server did not accept that token." : "");
  byId("sign-in").hidden = false;
  if (needsToken) byId("main").hidden = true;
  if (needsToken && isNews) byId("token").focus();
}

let wake = () => {};

document.addEventListener("submit", (event) => event.preventDefault());
byId("search").addEventListener("submit", () => searchKeys(byId("prefix").value));
byId("sign-in").addEventListener("submit", () => {
  // A header can hold only ASCII, and so can a token.
  setToken(byId("token").value.trim().replace(/[^!-~]/g, "?"));
  byId("token").value = "";
  // Another token may see other keys.
  forgetKeys();
  forgetTimeline();
  wake();
});
setInterval(showAge, REFRESH_MS / 2);

for (;;) {
  // Asking for the members makes those that are behind report, so a page that nobody sees does not ask.
  if (!document.hidden) {
    isFailing = await refresh().then(() => false, (error) => (showFailure(error), true));
    showAge();
  }
  await Promise.race([pause(REFRESH_MS), new Promise((resolve) => (wake = resolve))]);
}
