// This node, the members, and whether they agree.

import { byId, element } from "./common.js";
import { Plot } from "./plot.js";

// A member that expires is soon removed from the store, and an operator should still see that it was there.
const GONE_SHOWN_MS = 60_000;

const commitsPlot = new Plot(byId("commits-plot"));
const lagPlot = new Plot(byId("lag-plot"));
const lastSeen = new Map();
let lastRevision = null;

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

export function showVerdict(tone, text) {
  const verdict = byId("verdict");
  verdict.className = tone;
  // Setting the same text again would have a screen reader repeat it.
  if (verdict.textContent !== text) verdict.textContent = text;
}

export function showStatus(status) {
  const hintsTone = { working: "good", broken: "slow" }[status.hints] ?? "";
  const untracked = status.tracked.filter(({ fault }) => fault);
  const facts = [
    ["This node", status.name],
    ["Namespace", status.namespace],
    ["Reads", status.fresh ? "fresh" : "stale", status.fresh ? "good" : "bad"],
    ["Hints", status.hints, hintsTone],
    ["Revision", status.revision.toLocaleString()],
    ["Entries", status.entries.toLocaleString()],
    ["Last pull", `${seconds(status.age_ms)} ago`],
    ["Reloads", status.resyncs.toLocaleString()],
  ];
  if (status.tracked.length > 0) {
    const count = `${status.tracked.length - untracked.length} of ${status.tracked.length}`;
    facts.push(["Tables tracked", count, untracked.length > 0 ? "bad" : "good"]);
  }
  const fact = ([name, value, tone = ""]) => element("div", "", element("dt", "", name), element("dd", tone, value));
  byId("facts").replaceChildren(...facts.map(fact));
  const trackingError = untracked.map(({ table, fault }) => `${table} is not tracked: ${fault}`)[0];
  byId("trouble").textContent = status.error ?? trackingError ?? status.hints_error ?? "";
  byId("trouble").hidden = !byId("trouble").textContent;

  const now = performance.now();
  if (lastRevision) commitsPlot.add((1000 * Math.max(0, status.revision - lastRevision.revision)) / (now - lastRevision.at));
  lastRevision = { revision: status.revision, at: now };
}

export function showMembers(members) {
  const now = performance.now();
  members.forEach((member) => lastSeen.set(member.name, { member, at: now }));
  lastSeen.forEach(({ at }, name) => now - at > GONE_SHOWN_MS && lastSeen.delete(name));
  const gone = [...lastSeen.values()].filter(({ at }) => at < now).map(({ member }) => ({ ...member, gone: true }));
  byId("members").replaceChildren(...[...members, ...gone].map(row));
  lagPlot.add(Math.max(0, ...members.map((member) => member.lag)));

  const troubled = members.filter((member) => state(member).tone !== "good").length;
  if (troubled > 0) showVerdict("slow", `${troubled} of ${members.length} members not in step`);
  else if (members.length === 1) showVerdict("good", "The only member is in step");
  else showVerdict("good", `All ${members.length} members agree`);
}

function state(member) {
  if (member.gone) return { word: "gone", tone: "quiet" };
  if (member.lease_remaining_ms === 0) return { word: "expired", tone: "bad" };
  if (member.evicted) return { word: "evicted", tone: "bad" };
  if (member.version === null) return { word: "loading", tone: "slow" };
  if (member.failing.length > 0) return { word: "failing", tone: "bad" };
  return member.lag > 0 ? { word: "behind", tone: "slow" } : { word: "in step", tone: "good" };
}

function row(member) {
  const { word, tone } = state(member);
  const pin = ({ prefix, revision, follower }) => `${prefix}* at ${revision}${follower ? ` for ${follower}` : ""}`;
  const ifPresent = (text) => (member.gone ? "" : text);
  const cells = [
    ["Name", member.name],
    ["State", word, tone],
    ["Lag", ifPresent(member.lag.toLocaleString())],
    ["Lease", ifPresent(seconds(member.lease_remaining_ms))],
    ["Release", member.release],
    ["Pins", ifPresent(member.pins.map(pin).join("\n"))],
    ["Failing keys", ifPresent(member.failing.map(({ key, error }) => `${key}: ${error}`).join("\n"))],
  ];
  const cell = ([label, text, className = ""]) => {
    const made = element("td", className, text || "–");
    made.dataset.label = label;
    return made;
  };
  return element("tr", "", ...cells.map(cell));
}
