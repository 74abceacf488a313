// One watch: how it stands, its past, its rules, and how to connect a job to it.

import { backToList, linkTo, linkToWatch, listLeft, remember } from "./address.js";
import { findWatch, urlOf } from "./api.js";
import { h } from "./dom.js";
import { duration, hasSchedule, joined } from "./format.js";
import { session } from "./session.js";
import { filtersByKeywords, signalLines } from "./shell.js";
import { newSilence } from "./silence-form.js";
import { pill, TROUBLE } from "./states.js";
import { loadTargets } from "./targets.js";
import { acknowledge, deleteWatch, pauseWatch, resumeWatch } from "./watch-actions.js";
import { LABELS, SWITCHES, UNMATCHED } from "./watch-fields.js";
import { editWatch } from "./watch-form.js";
import * as past from "./watch-history.js";
import { statusCard, watchLink } from "./watch-status.js";
import { button, card, copyable, empty, facts, heading, tagLinks } from "./widgets.js";

export function watchDetail({ id = "", name = "" }, refresh) {
  let wanted = id || name;

  async function load(signal) {
    const [{ targets }, watch, history, audit] = await Promise.all([
      loadTargets(signal),
      ...["", "/history", "/audit"].map((more) => wanted && findWatch(wanted, more, signal)),
    ]);
    if (!watch || !history || !audit) return {};
    if (wanted !== watch.id && !signal.aborted) {
      wanted = watch.id;
      remember({}, linkToWatch(watch));
    }
    return { watch, history, acts: audit.entries, targets };
  }

  function view({ watch, history, acts, targets }) {
    if (!watch) {
      return [backLink(), wanted === name
        ? empty("No such watch", h("p", {}, `There is none named ${name}.`))
        : empty("This watch is gone", h("p", {}, "It has been deleted."))];
    }
    const isNew = watch.state === "new";
    return [
      backLink(),
      heading(watch.name, [pill(watch.state), " ", tagLinks(watch.tags)],
        session.may("watch") && actions(watch)),
      statusCard(watch, targets, refresh),
      isNew && signals(watch),
      h("div.columns", {},
        h("div.wide", {},
          past.openRunsCard(watch), past.runsCard(watch, history), past.failuresCard(watch, history),
          past.actsCard(acts), past.historyCard(history), past.messagesCard(history)),
        h("div.narrow", {},
          past.uptimeCard(watch), rules(watch), !isNew && signals(watch), sharing(watch))),
    ];
  }

  function actions(watch) {
    const offer = (label, act, style) =>
      button(label, () => act(watch, refresh), style, { "data-key": label });
    return [
      TROUBLE.includes(watch.state) && !watch.alerting.acknowledged
        && offer("Acknowledge…", acknowledge, "primary"),
      offer("Silence…", newSilence),
      watch.state === "paused" ? offer("Resume", resumeWatch) : offer("Pause…", pauseWatch),
      offer("Edit", editWatch),
      offer("Delete…", deleteWatch, "danger"),
    ];
  }

  const title = ({ watch }) => (watch ? `${watch.name}: ${watch.state}` : "No such watch");
  return { load, view, title };
}

function backLink() {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // for a new tab or window
    event.preventDefault();
    backToList();
  };
  return h("a.back", { href: listLeft() ?? linkTo("watches"), onclick }, "← All watches");
}

function rules(watch) {
  const span = (seconds) => seconds && duration(seconds);
  const code = (text) => text && h("code", {}, text);
  const keywords = (list) => filtersByKeywords(watch) && list.length > 0 && joined(list.map(code));
  const values = {
    cron: code(watch.cron),
    oncalendar: code(watch.oncalendar),
    every: span(watch.every),
    timezone: watch.timezone,
    grace: hasSchedule(watch) && span(watch.grace),
    retire: span(watch.retire),
    min_duration: span(watch.min_duration),
    expire: span(watch.expire),
    tolerate: watch.tolerate > 0 && `${watch.tolerate} in a row`,
    remind: span(watch.remind),
    depends_on: watch.depends_on.length > 0 && joined(watch.depends_on.map(watchLink)),
    slug: code(watch.slug),
    failure_keywords: keywords(watch.failure_keywords),
    success_keywords: keywords(watch.success_keywords),
    start_keywords: keywords(watch.start_keywords),
    unmatched: filtersByKeywords(watch) && UNMATCHED[watch.unmatched ?? ""],
  };
  return card("Rules",
    facts(Object.fromEntries(Object.entries(values).map(([rule, value]) => [LABELS[rule], value]))),
    SWITCHES.map((rule) => watch[rule] && h("p", {}, `${LABELS[rule]}.`)));
}

function signals(watch) {
  return watch.key && card("Signal from the job",
    signalLines(watch).map(([purpose, line]) => copyable(purpose, line)),
    h("p.quiet", {}, "Use one, with the job as COMMAND. They hold the key, which is the job's secret."));
}

function sharing(watch) {
  // The state in the query makes the browser fetch the badge again when it changes.
  const src = `${urlOf(watch.badge_url)}?${watch.state}`;
  return card("Share the state",
    h("img.badge", { src, alt: `Badge: ${watch.state}`, height: 20 }),
    copyable("Badge", urlOf(watch.badge_url)),
    copyable("Status URL, 503 in trouble", urlOf(watch.status_url)));
}
