// Silences: times in which alerts wait.

import { linkTo } from "./address.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { counted, duration, relative, slotTime } from "./format.js";
import { session } from "./session.js";
import { endButton, newSilence } from "./silence-form.js";
import { pill } from "./states.js";
import { button, empty, heading, table, tagLinks } from "./widgets.js";

export function silences(_, refresh) {
  const mayChange = session.may("watch");
  const columns = [
    ["State", ({ active }) => pill(active ? "in_force" : "planned"), "state"],
    ["Silences", subject, "subject"],
    ["When", when, "long"],
    ["Reason", (it) => [it.reason, h("div.quiet", {}, it.author, ", ", relative(it.created_at))],
      "long"],
    mayChange && ["End", (it) => endButton(it, refresh), "act"],
  ].filter(Boolean);

  function view({ silences: all }) {
    const active = all.filter((it) => it.active);
    const planned = all.filter((it) => !it.active);
    planned.sort((a, b) => Date.parse(a.opens_at) - Date.parse(b.opens_at));
    const summary = all.length > 0 && `${active.length} in force of ${counted(all.length, "silence")}`;
    return [
      heading("Silences", summary,
        mayChange && button("New silence", () => newSilence(null, refresh), "primary")),
      all.length
        ? h("div.sheet", {}, table("Silences", columns, [...active, ...planned], (it) => it.id))
        : empty("No silences", h("p", {},
          "A silence holds alerts back during maintenance. What is still in trouble at its end is alerted then.")),
    ];
  }

  return { load: (signal) => call("GET", "/v1/silences", { signal }), view, title: () => "Silences" };
}

function subject({ tag, watch }) {
  if (tag) return ["Watches tagged ", tagLinks([tag])];
  if (!watch) return h("span.quiet", {}, "A deleted watch");
  return h("a.name", { href: linkTo("watch", { name: watch }) }, watch);
}

function when(silence) {
  const { active, opens_at: opens, closes_at: closes, cron, timezone } = silence;
  return [
    !active && opens && h("div", {}, "From ", slotTime(opens, timezone)),
    closes && h("div", {}, "Until ", slotTime(closes, timezone)),
    cron && h("div.quiet", {}, `For ${duration(silence.duration)} at each `, h("code", {}, cron)),
  ];
}
