// A line of the last two minutes.

import { element } from "./common.js";

const SPAN_MS = 120_000;
const shape = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
const rounded = (value) => Number(value.toFixed(1)).toLocaleString();

export class Plot {
  #points = [];
  #area = shape("polygon");
  #line = shape("polyline");
  #caption = element("figcaption", "", "No samples yet.");

  constructor(figure) {
    const svg = shape("svg");
    svg.setAttribute("viewBox", "0 0 100 100");
    svg.setAttribute("preserveAspectRatio", "none");
    svg.setAttribute("aria-hidden", "true");
    svg.append(this.#area, this.#line);
    figure.append(svg, this.#caption);
  }

  add(value) {
    const now = performance.now();
    this.#points = [...this.#points.filter(({ at }) => now - at <= SPAN_MS), { at: now, value }];
    const peak = Math.max(...this.#points.map((point) => point.value));
    // Until there are two minutes of samples, those that there are fill the width.
    const span = Math.max(now - this.#points[0].at, 1);
    const place = (point) => `${100 - (100 * (now - point.at)) / span},${100 - (95 * point.value) / (peak || 1)}`;
    const places = this.#points.map(place).join(" ");
    this.#line.setAttribute("points", places);
    this.#area.setAttribute("points", `0,100 ${places} 100,100`);
    this.#caption.textContent = `Now ${rounded(value)}, and at most ${rounded(peak)} in the last ${Math.round(span / 1000)} s`;
  }
}
