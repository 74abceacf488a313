// Runs as bars, oldest first, as high as they were long. A failure carries a cross.

import { now } from "./api.js";
import { h } from "./dom.js";
import { counted, duration, moment, outcome } from "./format.js";

const CROSS_HEIGHT = 10;
const LEAST_BAR_HEIGHT = 4;

/** `runs` are newest first, as the API gives them. The chart has room for `slots` bars. */
export function timeline(watch, runs, slots, height) {
  const bars = runs.map((run) => ({
    style: run.outcome,
    seconds: run.duration,
    title: `${moment(run.ended_at)}: ${outcome(run)}`,
  }));
  for (const run of watch.open_runs) {
    const seconds = Math.max(0, now() - Date.parse(run.started_at)) / 1000;
    bars.unshift({ style: "open", seconds, title: "Still running" });
  }
  bars.splice(slots);
  const longest = Math.max(...bars.map((bar) => bar.seconds ?? 0), 0.001);
  const percent = (share) => `${(100 * share) / slots}%`;

  function draw(age) {
    const { style, seconds, title } = bars[age] ?? { style: "vacant" };
    const room = height - CROSS_HEIGHT - LEAST_BAR_HEIGHT;
    const tall = title ? LEAST_BAR_HEIGHT + Math.round((room * (seconds ?? 0)) / longest) : 2;
    const [slot, y] = [slots - 1 - age, height - tall];
    return h(`g.${style}`, {},
      title && h("title", {}, title, seconds !== null && `, ${duration(seconds)}`),
      h("rect", { x: percent(slot + 0.15), y, width: percent(0.7), height: tall, rx: 1.5 }),
      style === "failure" && h("text", { x: percent(slot + 0.5), y: y - 2 }, "×"));
  }

  const failed = bars.filter((bar) => bar.style === "failure").length;
  const label = `${counted(bars.length, "run")}, ${failed} failed`;
  return h("svg.timeline", { role: "img", "aria-label": label, height },
    Array.from({ length: slots }, (_, age) => draw(age)));
}
