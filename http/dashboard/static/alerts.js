// Alert targets, and how delivery to them is going.

import { call } from "./api.js";
import { h } from "./dom.js";
import { counted, number, relative } from "./format.js";
import { session } from "./session.js";
import { quote } from "./shell.js";
import { pill, toneOf } from "./states.js";
import { card, copyable, empty, heading, table } from "./widgets.js";

const isFailing = (target) => target.health === "failing";

export function alerts() {
  return { load: (signal) => call("GET", "/v1/alerts", { signal }), view, title: () => "Alerts" };
}

function view({ targets, unknown_targets: unknown }) {
  const failing = targets.filter(isFailing);
  const sorted = [...failing, ...targets.filter((target) => !isFailing(target))];
  const summary = targets.length > 0 && [
    failing.length > 0 && [h("strong.bad", {}, `${failing.length} failing`), " of "],
    counted(targets.length, "target"),
  ];
  const sheet = table("Targets", COLUMNS, sorted, (it) => it.name, (it) => toneOf(it.health));
  return [
    heading("Alerts", summary),
    targets.length ? h("div.sheet", {}, sheet) : firstSteps(),
    unknown.length > 0 && card("Unknown targets",
      h("p", {}, "Watches name these targets, which do not exist and so get no alerts."),
      h("ul", {}, unknown.map(({ name, watches }) =>
        h("li", {}, h("span.name", {}, name), `: ${counted(watches, "watch", "watches")}`)))),
  ];
}

function firstSteps() {
  const organization = quote(session.organization.name);
  return empty("No alert targets",
    h("p", {}, "Nobody is told of trouble until the operator adds a webhook or an Apprise URL."),
    copyable("On the server", `tocsin alert add --data DIR --org ${organization} NAME URL`));
}

function failure(target) {
  if (!isFailing(target)) return "–";
  return [
    target.last_error,
    h("div.quiet", {}, "since ", relative(target.failing_since),
      target.next_attempt_at && ["; next attempt ", relative(target.next_attempt_at)]),
  ];
}

const COLUMNS = [
  ["Health", (target) => pill(target.health), "state"],
  ["Target", (target) => h("span.name", {}, target.name), "subject"],
  ["Kind", (target) => target.kind],
  ["Last sent", (target) => relative(target.last_sent_at, "not since the server started")],
  ["Failure", failure, "long"],
  ["Backlog", (target) => number(target.backlog), "number"],
];
