// Alert targets, and how delivery to them is going.

import { linkTo } from "./address.js";
import { h } from "./dom.js";
import { howToAddTarget } from "./first-steps.js";
import { counted, number, relative } from "./format.js";
import { session } from "./session.js";
import { toneOf } from "./states.js";
import { addButton, healthOf, healthPill, isFailing, loadTargets, testButton } from "./targets.js";
import { badOfAll, card, empty, heading, table, tagLinks } from "./widgets.js";

export function alerts(_, refresh) {
  const columns = [
    ["Health", healthPill, "state"],
    ["Target", ({ name, tags }) => [h("span.name", {}, name), " ", tagLinks(tags)], "subject"],
    ["Kind", (target) => target.kind],
    ["Last sent", lastSent],
    ["Backlog", (target) => number(target.backlog), "number"],
    ["Failure", failure, "long"],
    session.may("admin") && ["Test", (target) => testButton(target, refresh), "act"],
  ].filter(Boolean);

  function view({ targets, unknown_targets: unknown }) {
    const failing = targets.filter(isFailing);
    const sorted = [...failing, ...targets.filter((target) => !isFailing(target))];
    const summary = targets.length > 0
      && badOfAll(failing.length, "failing", counted(targets.length, "target"));
    const sheet = table("Targets", columns, sorted, (it) => it.name, (it) => toneOf(healthOf(it)));
    return [
      heading("Alerts", summary, targets.length > 0 && addButton(refresh)),
      targets.length
        ? h("div.sheet", {}, sheet)
        : empty("No alert targets", h("p", {}, "Nobody is told of trouble."), howToAddTarget(refresh)),
      unknown.length > 0 && card("Unknown targets",
        h("p", {}, "Watches name these targets, which do not exist.",
          " A watch that names only such targets alerts as if it named none."),
        h("ul", {}, unknown.map(unknownTarget))),
    ];
  }

  return { load: loadTargets, view, title: () => "Alerts" };
}

function unknownTarget({ name, watches }) {
  return h("li", {}, h("span.name", {}, name), ": ",
    h("a", { href: linkTo("watches", { target: name }) }, counted(watches, "watch", "watches")));
}

function lastSent({ last_sent_at: sent, last_test_at: tested, last_test_error: error }) {
  if (tested && !error && !(sent > tested)) return ["a test, ", relative(tested)];
  return relative(sent, "not since the server started");
}

function failure(target) {
  if (!isFailing(target)) return "–";
  if (target.health !== "failing") {
    return [target.last_test_error, h("div.quiet", {}, "in a test ", relative(target.last_test_at))];
  }
  return [
    target.last_error,
    h("div.quiet", {}, "since ", relative(target.failing_since),
      target.next_attempt_at && ["; next attempt ", relative(target.next_attempt_at)]),
  ];
}
