// A value, and the difference between two.

import { button, element } from "./common.js";

const SHOWN_AT_FIRST = 20_000;
const BYTES_IN_HEX = 256;
const LINES_AROUND = 3;

const isBinary = (text) => /[\0-\x08\x0e-\x1f]/.test(text);

function asText(bytes) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    return isBinary(text) ? null : text;
  } catch {
    return null;
  }
}

// A long text is cut until it is asked for, so that opening a key never stalls the page.
function block(text, className = "") {
  const shown = element("pre", className, text.slice(0, SHOWN_AT_FIRST));
  if (text.length <= SHOWN_AT_FIRST) return [shown];
  const showAll = button(`Show all ${text.length.toLocaleString("en")} characters`, () => {
    shown.textContent = text;
    showAll.remove();
  });
  return [shown, showAll];
}

export function value(key, bytes) {
  const download = button("Download", () => {
    const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    Object.assign(element("a", ""), { href, download: key.split("/").pop() || "value" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  const text = asText(bytes);
  if (text !== null) return [...block(text), download];
  const hex = [...bytes.subarray(0, BYTES_IN_HEX)].map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
  return [element("div", "quiet", "Binary, shown in hexadecimal"), element("pre", "", hex + (bytes.length > BYTES_IN_HEX ? " …" : "")), download];
}

function lines({ state, value }) {
  if (state === "absent") return [];
  if (state !== "present") return [state === "purged" ? "(purged)" : "(not on record)"];
  return value === undefined || isBinary(value) ? ["(binary)"] : value.split("\n");
}

// One stretch, from the first line that differs to the last.
export function diff({ key, before, after }) {
  const [old, fresh] = [before, after].map(lines);
  const most = before.value === undefined || after.value === undefined ? 0 : Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === fresh[head]) head += 1;
  while (head + tail < most && old.at(-1 - tail) === fresh.at(-1 - tail)) tail += 1;
  const part = (sign, className, some) => (some.length > 0 ? block(some.map((line) => sign + line).join("\n"), className) : []);
  return element(
    "div",
    "diff",
    element("bdi", "", key),
    ...part("  ", "", old.slice(Math.max(0, head - LINES_AROUND), head)),
    ...part("- ", "bad", old.slice(head, old.length - tail)),
    ...part("+ ", "good", fresh.slice(head, fresh.length - tail)),
    ...part("  ", "", old.slice(old.length - tail).slice(0, LINES_AROUND)),
  );
}
