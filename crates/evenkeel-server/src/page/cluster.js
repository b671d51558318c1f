// This node, the members with their sessions, the tracked tables, and whether all is in step.

import { byId, element, setText, showEach, showRows } from "./common.js";
import { Plot } from "./plot.js";

// A member that expires is soon removed from the store, and an operator should still see that it was there.
const GONE_SHOWN_MS = 600_000;

const commitsPlot = new Plot(byId("commits-plot"));
const lagPlot = new Plot(byId("lag-plot"));
const lastSeen = new Map();
let lastRevision = null;

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const showVerdict = (tone, text) => setText(byId("verdict"), text, tone);

export function showStatus(status) {
  const hintsTone = { working: "good", broken: "slow" }[status.hints] ?? "";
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
  const fact = ([name]) => element("div", "", element("dt", "", name), element("dd", ""));
  showEach(byId("facts"), facts, ([name]) => name, fact, (shown, [, value, tone = ""]) => setText(shown.lastChild, value, tone));

  const table = ({ table, key, fault }, at) => ({ id: `${at}`, cells: [[table], [key], fault ? [fault, "bad"] : ["tracked", "good"]] });
  showRows(byId("tracked"), status.tracked.map(table));
  byId("tracking").hidden = status.tracked.length === 0;
  const trackingError = status.tracked.filter(({ fault }) => fault).map(({ table }) => `${table} is not tracked`)[0];
  setText(byId("trouble"), status.error ?? trackingError ?? status.hints_error ?? "");

  const now = performance.now();
  if (lastRevision) commitsPlot.add((1000 * Math.max(0, status.revision - lastRevision.revision)) / (now - lastRevision.at));
  lastRevision = { revision: status.revision, at: now };
}

export function showMembers(members, status) {
  const now = performance.now();
  members.forEach((member) => lastSeen.set(member.name, { member, at: now }));
  lastSeen.forEach(({ at }, name) => now - at > GONE_SHOWN_MS && lastSeen.delete(name));
  const gone = [...lastSeen.values()].filter(({ at }) => at < now).map(({ member, at }) => ({ ...member, goneMs: now - at }));
  showRows(byId("members"), [...members, ...gone].flatMap((member) => [row(member), ...sessions(member, status.revision)]));
  lagPlot.add(Math.max(0, ...members.map((member) => member.lag)));

  const troubled = members.filter((member) => state(member).tone !== "good").length;
  const lost = gone.filter((member) => member.silent).length;
  const agreed = members.length === 1 ? "The only member is in step" : `All ${members.length} members agree`;
  if (!status.fresh) showVerdict("bad", "This node is stale");
  else if (troubled > 0) showVerdict("slow", `${troubled} of ${members.length} members not in step`);
  else if (status.tracked.some(({ fault }) => fault)) showVerdict("bad", "A table is not tracked");
  else if (lost > 0) showVerdict("slow", `${agreed}, and ${counted(lost, "member")} lost`);
  else showVerdict("good", agreed);
}

function state(member) {
  if (member.goneMs !== undefined) {
    const since = `${Math.round(member.goneMs / 1000)} s ago`;
    return member.silent ? { word: `lost ${since}`, tone: "bad" } : { word: `gone ${since}`, tone: "quiet" };
  }
  if (member.lease_remaining_ms === 0) return { word: "expired", tone: "bad" };
  if (member.evicted) return { word: "evicted", tone: "bad" };
  if (member.silent) return { word: "silent", tone: "bad" };
  if (member.version === null) return { word: "loading", tone: "slow" };
  if (member.failing.length > 0) return { word: "failing", tone: "bad" };
  return member.lag > 0 ? { word: "behind", tone: "slow" } : { word: "in step", tone: "good" };
}

const pinned = (pins) => pins.map(({ prefix, revision }) => `${prefix}* at ${revision}`).join("\n");

function row(member) {
  const { word, tone } = state(member);
  const ifPresent = (text) => (member.goneMs === undefined ? text : "");
  const cells = [
    [member.name],
    [word, tone],
    [ifPresent(member.lag.toLocaleString())],
    [ifPresent(seconds(member.lease_remaining_ms))],
    [member.release],
    [ifPresent(pinned(member.pins.filter(({ follower }) => !follower)))],
    [ifPresent(member.failing.map(({ key, error }) => `${key}: ${error}`).join("\n"))],
  ];
  return { id: member.id, cells };
}

// A session is in its engine's report as a pin on every key, and a named follower as one on its prefix.
function sessions(member, revision) {
  const held = member.goneMs === undefined ? member.pins.filter(({ follower }) => follower) : [];
  return [...new Set(held.map(({ follower }) => follower))].sort().map((name) => {
    const pins = held.filter(({ follower }) => follower === name);
    const holds = Math.min(...pins.filter(({ prefix }) => prefix === "").map((pin) => pin.revision));
    const isSession = holds !== Infinity;
    const lag = isSession ? Math.max(0, revision - holds).toLocaleString() : "";
    const kind = [isSession ? "session" : "follower", "quiet"];
    return { id: `${member.id} ${name}`, cells: [[name, "session"], kind, [lag], [""], [""], [pinned(pins.filter(({ prefix }) => prefix))], [""]] };
  });
}
