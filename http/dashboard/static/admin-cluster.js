// The cluster's members, as the one that answers sees them.

import { named } from "./admin-parts.js";
import { getOrNull } from "./api.js";
import { h } from "./dom.js";
import { counted, duration } from "./format.js";
import { pill, toneOf } from "./states.js";
import { empty, table } from "./widgets.js";

// Members speak several times a second.
const SILENT_SECONDS = 2;

const COLUMNS = [
  ["Role", (it) => pill(role(it)), "state"],
  ["Member", (it) => named(it.url), "subject"],
  ["Version", (it) => it.version],
  ["Behind by", (it) => counted(it.lag, "commit"), "short"],
  ["Last heard", ({ silent_seconds: s }) => (s < 1 ? "just now" : `${duration(s)} ago`), "short"],
];

export function cluster() {
  const load = (signal) => getOrNull("/v1/admin/cluster", "no_cluster", signal);
  return { summary: "One member leads, and the others stand by to take over.", load, view };
}

function view(seen) {
  if (!seen) {
    return empty("This server runs alone",
      h("p", {}, "Servers that are started with ", h("code", {}, "--cluster"), " are listed here."));
  }
  const fault = faultOf(seen);
  return [
    fault && h("p.warning", {}, fault),
    h("div.sheet", {},
      table("Members", COLUMNS, seen.members, (it) => it.url, (it) => toneOf(role(it)))),
    h("p.quiet", {}, `As ${seen.seen_by} sees it, in term ${seen.term}.`),
  ];
}

function faultOf({ leader, reaches_leader: reaches, seen_by: self, members }) {
  if (!leader) return "No member leads: one is taking over, or the brokers have no quorum.";
  if (leader !== self && !reaches) return `${self} cannot reach the leader.`;
  return !members.some((it) => role(it) === "standby") && "No member is ready to take over.";
}

function role(member) {
  if (member.silent_seconds >= SILENT_SECONDS) return "silent";
  if (member.leads) return "leader";
  return member.can_lead ? "standby" : "cannot_lead";
}
