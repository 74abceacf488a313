// The page of watches. The server filters and pages them, so their number does not matter here.

import { linkTo, linkToWatch, remember } from "./address.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { firstSteps } from "./first-steps.js";
import { counted, duration, expectation, number, outcome, relative, sum } from "./format.js";
import { PAGE_ROWS, pager } from "./paging.js";
import { session } from "./session.js";
import { pill, toneOf, TROUBLE } from "./states.js";
import { options, tagsBeginning, TYPING_MS } from "./suggestions.js";
import { isFailing, loadTargets } from "./targets.js";
import { timeline } from "./timeline.js";
import { pauseTagged, resumeTagged } from "./watch-actions.js";
import { editWatch } from "./watch-form.js";
import {
  badOfAll, button, empty, heading, searchBox, stateFilter, table, tagLinks,
} from "./widgets.js";

export function watchList({ state = "", tag = "", search = "", target = "" }, refresh) {
  const filter = { state, tag, search, target };
  // The `after` cursors that led to this page. The history keeps them while a watch is looked at.
  let trail = history.state?.trail ?? [];
  let typing;

  function go(changes, newTrail = [], delayMs = 0) {
    Object.assign(filter, changes);
    trail = newTrail;
    remember({ trail }, linkTo("watches", filter));
    clearTimeout(typing);
    typing = setTimeout(refresh, delayMs);
  }

  async function load(signal) {
    const asked = { ...filter, order: "newest_trouble", limit: PAGE_ROWS, after: trail.at(-1) ?? "" };
    const [page, tags, { targets }] = await Promise.all([
      call("GET", `/v1/watches?${new URLSearchParams(asked)}`, { signal }),
      tagsBeginning(filter.tag, signal),
      loadTargets(signal),
    ]);
    if (!page.watches.length && trail.length) {
      trail = trail.slice(0, -1);
      return load(signal);
    }
    const total = sum(Object.values(page.counts));
    return { ...page, tags, targets, trail, total, trouble: inTrouble(page), filter: asked };
  }

  function view(page) {
    const mayChange = session.may("watch");
    const create = mayChange && button("New watch", () => editWatch(null), "primary");
    if (!page.total && !Object.keys(filter).some((name) => page.filter[name])) {
      return [heading("Watches", "", create), firstSteps(page.targets, refresh)];
    }
    // The tag's buttons act on every watch that has it, whatever else narrows the list.
    const whole = page.tags.find((it) => it.tag === filter.tag);
    const tagged = mayChange && whole && [
      button("Pause tag…", () => pauseTagged(whole.tag, whole.watches, refresh)),
      page.counts.paused > 0 && button("Resume tag", () => resumeTagged(whole.tag, refresh)),
    ];
    return [
      heading("Watches", summary(page), tagged, create),
      unheard(page.targets),
      toolbar(page),
      page.watches.length ? rows(page) : empty("No watch matches", h("p", {}, showAll())),
    ];
  }

  function toolbar({ counts, total, trouble, tags }) {
    const kinds = TROUBLE.filter((each) => counts[each] || each === filter.state);
    const others = [...kinds, "running", "idle", "new", "paused"].map((it) => [it, counts[it]]);
    const typed = (name) => (text) => go({ [name]: text }, [], TYPING_MS);
    return h("div.toolbar", {},
      stateFilter([["", total], ["trouble", trouble], ...others], filter.state,
        (chosen) => go({ state: chosen })),
      h("div.searches", {},
        searchBox("Search names", filter.search, typed("search")),
        searchBox("Tag", filter.tag, typed("tag"), { list: "tags", size: 10 }),
        h("datalist", { id: "tags" }, options(tags.map((it) => it.tag)))));
  }

  function rows({ watches, next, trail: shown }) {
    const first = shown.length * PAGE_ROWS + 1;
    const turn = (to) => () => {
      go({}, to);
      scrollTo(0, 0);
    };
    return h("div.sheet", {},
      table("Watches", COLUMNS, watches, (watch) => watch.id, (watch) => toneOf(watch.state)),
      pager(`${number(first)} to ${number(first + watches.length - 1)}, newest trouble first`,
        shown.length > 0 && turn(shown.slice(0, -1)), next && turn([...shown, next])));
  }

  return { load, view, title: ({ trouble }) => `${trouble ? `(${number(trouble)}) ` : ""}Watches` };
}

const COLUMNS = [
  ["State", (watch) => pill(watch.state), "state"],
  ["Watch", (watch) => [
    h("a.name", { href: linkToWatch(watch) }, watch.name),
    tagLinks(watch.tags),
    remarks(watch),
  ], "subject"],
  ["Expects", expectation],
  ["Last signal", (watch) => relative(watch.last_signal), "short"],
  ["Deadline", deadline, "short"],
  ["Recent runs", (watch) => timeline(watch, watch.runs, 10, 30), "runs"],
  ["Last took", ({ runs: [last] }) => (last?.duration == null ? "–" : duration(last.duration)),
    "number"],
];

function remarks({ state, last_failure: failure, alerting }) {
  const words = [
    state === "failed" && failure && outcome(failure),
    alerting.acknowledged && `acknowledged by ${alerting.acknowledged.by}`,
    alerting.silences.length > 0 && "silenced",
    alerting.waiting_on.length > 0 && `waits for ${alerting.waiting_on.join(", ")}`,
  ].filter(Boolean);
  return words.length > 0 && h("small.remarks", {}, words.join(" · "));
}

function deadline(watch) {
  if (TROUBLE.includes(watch.state)) return [`${watch.state} `, relative(watch.since)];
  if (watch.paused_until) return ["resumes ", relative(watch.paused_until)];
  return relative(watch.next_deadline, "–");
}

const inTrouble = ({ counts }) => sum(TROUBLE.map((state) => counts[state]));
const showAll = () => h("a", { href: linkTo("watches") }, "Show all watches");

function summary({ total, trouble, filter: { tag, search, target } }) {
  const all = [
    counted(total, "watch", "watches"),
    tag && ` tagged ${tag}`,
    search && ` matching “${search}”`,
    target && ` naming the target ${target}`,
  ];
  return [
    badOfAll(trouble, "in trouble", all),
    !trouble && ", none in trouble",
    target && total > 0 && [". ", showAll()],
  ];
}

/** A list that is all green says little if an alert would reach nobody. */
function unheard(targets) {
  const failing = targets.filter(isFailing).map((target) => target.name);
  const link = (text) => h("a", { href: linkTo("alerts") }, text);
  if (!targets.length) {
    return h("p.warning", {}, "Nobody is told of trouble. ", link("Add an alert target"));
  }
  return failing.length > 0
    && h("p.warning", {}, `Alerts are not reaching ${failing.join(", ")}. `, link("See why"));
}
