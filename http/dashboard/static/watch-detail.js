// One watch: its rules, its history, and how to connect a job to it.

import { linkTo } from "./address.js";
import { findWatch, now, urlOf } from "./api.js";
import { h } from "./dom.js";
import { counted, duration, expectation, hasSchedule, moment, outcome, relative } from "./format.js";
import { session } from "./session.js";
import { signalLines } from "./shell.js";
import { meaningOf, pill } from "./states.js";
import { timeline } from "./timeline.js";
import { deleteWatch, pauseWatch, resumeWatch } from "./watch-actions.js";
import { editWatch } from "./watch-form.js";
import { tagLinks } from "./watch-list.js";
import { button, card, copyable, empty, heading, table } from "./widgets.js";

const CHART_RUNS = 40;
const FIRST_CHANGES = 8;

export function watchDetail({ name = "" }, refresh) {
  let wholeHistory = false;

  async function load(signal) {
    const [watch, past] = await Promise.all(
      ["", "/history"].map((more) => name && findWatch(name, more, signal)));
    return watch && past ? { watch, ...past } : {};
  }

  function view({ watch, runs, changes }) {
    const back = h("a.back", { href: linkTo("watches") }, "← All watches");
    if (!watch) return [back, empty("No such watch", h("p", {}, `There is none named ${name}.`))];
    const about = [pill(watch.state), " ", meaningOf(watch.state), " ", tagLinks(watch)];
    return [
      back,
      heading(watch.name, about, session.may("watch") && actions(watch)),
      h("div.columns", {},
        h("div.wide", {}, runsCard(watch, runs), openRuns(watch), failures(runs),
          historyCard(changes)),
        h("div.narrow", {}, facts(watch), watch.key && signals(watch), sharing(watch))),
    ];
  }

  function actions(watch) {
    return [
      button("Edit", () => editWatch(watch, refresh)),
      watch.state === "paused"
        ? button("Resume", () => resumeWatch(name, refresh))
        : button("Pause…", () => pauseWatch(name, refresh)),
      button("Delete…", () => deleteWatch(name), "danger"),
    ];
  }

  function historyCard(changes) {
    const shown = wholeHistory ? changes : changes.slice(0, FIRST_CHANGES);
    const toggle = () => {
      wholeHistory = !wholeHistory;
      refresh();
    };
    return card("History",
      table("History", CHANGE_COLUMNS, shown, (change) => change.time),
      changes.length > FIRST_CHANGES
        && button(wholeHistory ? "Show fewer" : `Show all ${changes.length}`, toggle, "small"));
  }

  return { load, view, title: ({ watch }) => (watch ? `${name}: ${watch.state}` : name) };
}

const CHANGE_COLUMNS = [
  ["Time", (change) => moment(change.time), "short"],
  ["What happened", ({ cause, event }) => (event === "recovered" ? `${cause}, recovered` : cause)],
  ["State after", (change) => pill(change.state)],
];

function runsCard(watch, runs) {
  if (!runs.length && !watch.open_runs.length) return card("Runs", h("p.quiet", {}, "None yet."));
  const shown = runs.slice(0, CHART_RUNS);
  const times = shown.map((run) => run.duration).filter((it) => it !== null).sort((a, b) => a - b);
  const columns = [
    ["Ended", (run) => moment(run.ended_at), "short"],
    ["Took", (run) => (run.duration === null ? "not timed" : duration(run.duration))],
    ["Outcome", (run) => [pill(run.outcome), run.exit_code ? ` exit code ${run.exit_code}` : ""]],
  ];
  const figures = [
    `${counted(shown.length, "run")} ended`,
    `${shown.filter((run) => run.outcome === "failure").length} failed`,
    ...(times.length
      ? [`median ${duration(times[times.length >> 1])}`, `longest ${duration(times.at(-1))}`]
      : []),
  ];
  return card("Runs",
    timeline(watch, runs, runs.length < CHART_RUNS / 2 ? CHART_RUNS / 2 : CHART_RUNS, 110),
    runs.length > 0 && h("details", {},
      h("summary", {}, figures.join(" · ")),
      table("Runs", columns, runs, (run) => run.ended_at)));
}

const OPEN_RUN_COLUMNS = [
  ["Started", (run) => moment(run.started_at), "short"],
  ["Last signal", (run) => relative(run.last_signal)],
  ["State", (run) => pill(run.state)],
  ["Id", (run) => run.id ?? "none"],
];

function openRuns({ open_runs: runs }) {
  const key = (run) => `${run.id} ${run.started_at}`;
  return runs.length > 0 && card("Open runs", table("Open runs", OPEN_RUN_COLUMNS, runs, key));
}

function failures(runs) {
  const failed = runs.filter((run) => run.output);
  const output = (run) => h("details", { "data-key": run.ended_at, open: run === runs[0] },
    h("summary", {}, `${moment(run.ended_at)}: ${outcome(run)}`),
    h("pre", { tabindex: 0 }, run.output));
  return failed.length > 0 && card("Failure output", failed.map(output));
}

function facts(watch) {
  const span = (seconds) => seconds && duration(seconds);
  const when = (time) => time && relative(time);
  const rows = {
    Expects: expectation(watch),
    Grace: hasSchedule(watch) && span(watch.grace),
    "Longest run": span(watch.retire),
    "Longest silence": hasSchedule(watch) && span(watch.expire),
    "In this state": ["for ", duration(Math.max(0, now() - Date.parse(watch.since)) / 1000)],
    "Last signal": relative(watch.last_signal),
    "Next slot": when(watch.next_slot),
    Deadline: when(watch.next_deadline),
    Resumes: when(watch.paused_until),
    Alerts: watch.alerts ? watch.alerts.join(", ") || "none" : "all targets",
    Reminders: watch.remind && `every ${span(watch.remind)}`,
  };
  const row = ([term, value]) =>
    value && h("div", { "data-key": term }, h("dt", {}, term), h("dd", {}, value));
  return card("Rules and times", h("dl", {}, Object.entries(rows).map(row)));
}

function signals(watch) {
  return card("Signal from the job",
    signalLines(watch).map(([purpose, line]) => copyable(purpose, line)),
    h("p.quiet", {}, "These lines hold the key, which is the job's secret."));
}

function sharing(watch) {
  // The state in the query makes the browser fetch the badge again when it changes.
  const src = `${urlOf(watch.badge_url)}?${watch.state}`;
  return card("Share the state",
    h("img.badge", { src, alt: `Badge: ${watch.state}`, height: 20 }),
    copyable("Badge", urlOf(watch.badge_url)),
    copyable("Status URL, 503 in trouble", urlOf(watch.status_url)));
}
