// The page of watches. The server filters and pages them, so their number does not matter here.

import { linkTo } from "./address.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { counted, duration, expectation, number, relative, sum } from "./format.js";
import { session } from "./session.js";
import { pill, toneOf, TROUBLE } from "./states.js";
import { timeline } from "./timeline.js";
import { pauseTagged, resumeTagged } from "./watch-actions.js";
import { editWatch } from "./watch-form.js";
import { button, empty, heading, pager, searchBox, stateFilter, table } from "./widgets.js";

const PAGE_SIZE = 50;
const TYPING_MS = 150;

export function watchList({ state = "", tag = "", search = "" }, refresh) {
  const filter = { state, tag, search };
  // The `after` of each page up to this one. In the history entry, it survives a look at a watch.
  let trail = history.state?.trail ?? [];
  let typing;

  function go(changes, newTrail = [], delayMs = 0) {
    Object.assign(filter, changes);
    trail = newTrail;
    history.replaceState({ trail }, "", linkTo("watches", filter));
    clearTimeout(typing);
    typing = setTimeout(refresh, delayMs);
  }

  async function load(signal) {
    const asked = { ...filter, order: "trouble", limit: PAGE_SIZE, after: trail.at(-1) ?? "" };
    const page = await call("GET", `/v1/watches?${new URLSearchParams(asked)}`, { signal });
    if (!page.watches.length && trail.length) {
      trail = trail.slice(0, -1);
      return load(signal);
    }
    return { ...page, trail, total: sum(Object.values(page.counts)), trouble: inTrouble(page) };
  }

  function view(page) {
    const mayChange = session.may("watch");
    const create = mayChange && button("New watch", () => editWatch(null), "primary");
    if (!page.total && !Object.values(filter).some(Boolean)) {
      return [heading("Watches", "", create), firstSteps(mayChange)];
    }
    const tagged = mayChange && filter.tag && page.total > 0 && [
      button("Pause tag…", () => pauseTagged(filter.tag, page.total, refresh)),
      page.counts.paused > 0 && button("Resume tag", () => resumeTagged(filter.tag, refresh)),
    ];
    return [
      heading("Watches", summary(page, filter.tag), tagged, create),
      toolbar(page),
      page.watches.length ? rows(page) : empty("No watch matches", h("p", {}, showAll())),
    ];
  }

  function toolbar({ counts, total, trouble, watches }) {
    const kinds = TROUBLE.filter((each) => counts[each] || each === filter.state);
    const others = [...kinds, "running", "idle", "new", "paused"].map((it) => [it, counts[it]]);
    const tags = [...new Set(watches.flatMap((watch) => watch.tags))].sort();
    const typed = (name) => (text) => go({ [name]: text }, [], TYPING_MS);
    return h("div.toolbar", {},
      stateFilter([["", total], ["trouble", trouble], ...others], filter.state,
        (chosen) => go({ state: chosen })),
      h("div.searches", {},
        searchBox("Search names", filter.search, typed("search")),
        searchBox("Tag", filter.tag, typed("tag"), { list: "tags", size: 10 }),
        h("datalist", { id: "tags" }, tags.map((value) => h("option", { value })))));
  }

  function rows({ watches, next, trail: shown }) {
    const first = shown.length * PAGE_SIZE + 1;
    const turn = (to) => () => {
      go({}, to);
      scrollTo(0, 0);
    };
    return h("div.sheet", {},
      table("Watches", COLUMNS, watches, (watch) => watch.id, (watch) => toneOf(watch.state)),
      pager(`${number(first)} to ${number(first + watches.length - 1)}, trouble first`,
        shown.length > 0 && turn(shown.slice(0, -1)), next && turn([...shown, next])));
  }

  return { load, view, title: ({ trouble }) => `${trouble ? `(${number(trouble)}) ` : ""}Watches` };
}

const COLUMNS = [
  ["State", (watch) => pill(watch.state), "state"],
  ["Watch", (watch) => [
    h("a.name", { href: linkTo("watch", { name: watch.name }) }, watch.name),
    tagLinks(watch),
  ], "subject"],
  ["Expects", expectation],
  ["Last signal", (watch) => relative(watch.last_signal), "short"],
  ["Deadline", deadline, "short"],
  ["Recent runs", (watch) => timeline(watch, watch.runs, 10, 30), "runs"],
  ["Last took", ({ runs: [last] }) => (last?.duration == null ? "–" : duration(last.duration)),
    "number"],
];

export function tagLinks({ tags }) {
  const link = (tag) => h("a.tag", { href: linkTo("watches", { tag }) }, tag);
  return h("span.tags", {}, tags.map(link));
}

function deadline(watch) {
  if (TROUBLE.includes(watch.state)) return [`${watch.state} `, relative(watch.since)];
  if (watch.paused_until) return ["resumes ", relative(watch.paused_until)];
  return relative(watch.next_deadline, "–");
}

const inTrouble = ({ counts }) => sum(TROUBLE.map((state) => counts[state]));
const showAll = () => h("a", { href: linkTo("watches") }, "Show all watches");

function summary({ total, trouble }, tag) {
  const all = `${counted(total, "watch", "watches")}${tag && ` tagged ${tag}`}`;
  if (!trouble) return `${all}, none in trouble`;
  return [h("strong.bad", {}, `${number(trouble)} in trouble`), ` of ${all}`];
}

function firstSteps(mayChange) {
  return empty("No watches yet",
    h("p", {}, "A watch raises an alert when a job stops, overruns, fails or never starts."),
    h("p", {}, mayChange
      ? "Choose New watch, say when the job should run, and add the line you get to the job."
      : "Creating one takes a token with the permission watch."));
}
