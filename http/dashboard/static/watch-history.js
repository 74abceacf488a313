// A watch's past: its runs, its failures, and what it and people did.

import { h } from "./dom.js";
import { capital, counted, duration, median, moment, outcome, percent, relative } from "./format.js";
import { output } from "./output.js";
import { pill } from "./states.js";
import { timeline } from "./timeline.js";
import { LABELS } from "./watch-fields.js";
import { standingFailure } from "./watch-status.js";
import { card, table } from "./widgets.js";

const CHART_RUNS = 40;
const FIRST_ROWS = 6;

const RUN_COLUMNS = [
  ["Ended", (run) => moment(run.ended_at), "short"],
  ["Took", (run) => (run.duration === null ? "not timed" : duration(run.duration))],
  ["Outcome", (run) => [pill(run.outcome), run.exit_code ? ` exit code ${run.exit_code}` : ""]],
];

export function runsCard(watch, { runs, pings }) {
  // Older failures are kept without the successes between them, and would skew the figures.
  const oldest = pings.at(-1)?.number ?? 0;
  const shown = runs.filter((run) => run.number >= oldest).slice(0, CHART_RUNS);
  if (!shown.length && !watch.open_runs.length) return card("Runs", h("p.quiet", {}, "None yet."));
  const times = shown.map((run) => run.duration).filter((it) => it !== null).sort((a, b) => a - b);
  const figures = [
    `${counted(shown.length, "run")} ended`,
    `${shown.filter((run) => run.outcome === "failure").length} failed`,
    ...(times.length ? [`median ${duration(median(times))}`, `longest ${duration(times.at(-1))}`] : []),
  ];
  const bars = shown.length + watch.open_runs.length;
  return card("Runs",
    timeline(watch, shown, Math.max(bars, CHART_RUNS / 2), 110),
    shown.length > 0 && h("details", {},
      h("summary", {}, figures.join(" · ")),
      table("Runs", RUN_COLUMNS, shown, (run) => run.number)));
}

const OPEN_RUN_COLUMNS = [
  ["Started", (run) => moment(run.started_at), "short"],
  ["Last signal", (run) => relative(run.last_signal)],
  ["State", (run) => pill(run.state)],
  ["Id", (run) => run.id ?? "none"],
];

export function openRunsCard({ open_runs: runs }) {
  const key = (run) => `${run.id} ${run.started_at}`;
  return runs.length > 0 && card("Open runs", table("Open runs", OPEN_RUN_COLUMNS, runs, key));
}

export function uptimeCard({ uptime }) {
  const figure = ([span, share]) => h("p", {},
    h("strong", {}, share === null ? "–" : percent(share)), " ",
    h("span.quiet", {}, `${parseInt(span, 10)} days`));
  return card("Uptime", h("div.figures", {}, Object.entries(uptime).map(figure)));
}

export function failuresCard(watch, { runs }) {
  const standing = standingFailure(watch);
  const failed = runs.filter((run) => run.outcome === "failure" && run.number !== standing?.number);
  const entry = (run) => withOutput(run, run.ended_at, outcome(run));
  return failed.length > 0 && card("Earlier failures", folded(failed, (some) => some.map(entry)));
}

const PINGS = { start: "start", success: "success", log: "log", ignored: "ignored by a filter" };

export function messagesCard({ pings }) {
  const shown = pings.filter(({ kind, output: text }) => kind === "ignored" || (text && PINGS[kind]));
  const entry = (ping) => withOutput(ping, ping.time, PINGS[ping.kind]);
  return shown.length > 0 && card("Other output", folded(shown, (some) => some.map(entry)));
}

function withOutput(signal, time, words) {
  return h("details", { "data-key": signal.number },
    h("summary", {}, `${moment(time)}: ${words}`), output(signal));
}

const CHANGE_COLUMNS = [
  ["Time", (change) => moment(change.time), "short"],
  ["What happened", ({ cause, event }) => (event === "recovered" ? `${cause}, recovered` : cause)],
  ["State after", (change) => pill(change.state)],
];

export function historyCard({ changes }) {
  const rows = (some) => table("History", CHANGE_COLUMNS, some, (change) => change.time);
  return card("History", folded(changes, rows));
}

export function actsCard(acts) {
  const entry = (act) => h("p", { "data-key": act.number },
    h("span.name", {}, act.by), ` ${deed(act)} `, h("span.quiet", {}, relative(act.time)));
  return acts.length > 0 && card("Who changed it", folded(acts, (some) => some.map(entry)));
}

const DEEDS = {
  "watch.key_rotated": "replaced its key",
  "watch.unacknowledged": "took back the acknowledgement",
  "silence.created": "silenced",
  "silence.changed": "changed a silence of",
  "silence.deleted": "ended a silence of",
};

function deed({ action, detail, tag }) {
  const [thing, verb] = action.split(".");
  if (thing === "silence") {
    const reason = detail.slice(detail.indexOf(": ") + 2);
    return `${DEEDS[action]} ${tag ? `its tag ${tag}` : "it"} (${reason})`;
  }
  if (verb === "changed") {
    return `changed ${detail.split(", ").map((rule) => `“${LABELS[rule] ?? capital(rule)}”`).join(", ")}`;
  }
  return DEEDS[action] ?? `${verb} it${detail && ` (${detail})`}`;
}

/** The first few, and the rest on request. */
function folded(items, draw) {
  const rest = items.slice(FIRST_ROWS);
  return [
    draw(items.slice(0, FIRST_ROWS)),
    rest.length > 0
      && h("details.rest", {}, h("summary", {}, `${rest.length} more`), h("div.stack", {}, draw(rest))),
  ];
}
