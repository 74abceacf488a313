// Channels and their listeners. The inspection comes whole, and one page of it is drawn.

import { linkTo, remember } from "./address.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { counted, number, relative } from "./format.js";
import { pageOf, searched } from "./paging.js";
import { session } from "./session.js";
import { pill, toneOf } from "./states.js";
import { healthOf, loadTargets } from "./targets.js";
import { badOfAll, empty, heading, searchBox, stateFilter, table } from "./widgets.js";

const UNHEARD = "no_listener";
const TROUBLE = ["reset_required", "falling_behind", "failing", "forbidden", "unavailable"];
const WORST_FIRST = [...TROUBLE, "reconciling", "catching_up", "not_tried_yet", "ready", UNHEARD];
const ALWAYS_COUNTED = ["ready", UNHEARD];
// A listener is falling behind once it has used this share of its backlog or of the retention.
const WORRYING_SHARE = 0.5;

export function channels({ state = "", search = "" }, refresh, redraw) {
  const filter = { state, search };
  let page = history.state?.page ?? 0;

  function go(changes, toPage = 0) {
    Object.assign(filter, changes);
    page = toPage;
    remember({ page }, linkTo("channels", filter));
    redraw();
  }

  async function load(signal) {
    const [inspection, worst, { targets }] = await Promise.all([
      call("GET", "/v1/inspection", { signal }),
      call("GET", "/v1/listeners", { signal }),
      session.mayReadWatches() ? loadTargets(signal) : { targets: [] },
    ]);
    const all = [...inspection.channels, ...forbidden(worst.listeners)];
    const judge = judging(worst, targets);
    const rows = all.flatMap((channel) => rowsOf(channel, judge));
    rows.sort((a, b) => a.rank - b.rank || b.backlog - a.backlog || (a.text < b.text ? -1 : 1));
    return { rows, channelCount: inspection.channels.length };
  }

  function view({ rows, channelCount }) {
    if (!rows.length) {
      const hint = "A channel shows here once something publishes or subscribes to it.";
      return [heading("Channels", ""), empty("No channels yet", h("p", {}, hint))];
    }
    const listeners = counted(rows.filter((row) => row.listener).length, "listener");
    const trouble = rows.filter((row) => TROUBLE.includes(row.health)).length;
    const found = searched(rows, filter.search, (row) => row.text);
    const having = (health) => found.filter((row) => row.health === health);
    const counts = WORST_FIRST.map((health) => [health, having(health).length])
      .filter(([it, count]) => count || it === filter.state || ALWAYS_COUNTED.includes(it));
    const matching = filter.state ? having(filter.state) : found;
    return [
      heading("Channels",
        badOfAll(trouble, "in trouble", `${listeners} on ${counted(channelCount, "channel")}`)),
      h("div.toolbar", {},
        stateFilter([["", found.length], ...counts], filter.state,
          (chosen) => go({ state: chosen })),
        h("div.searches", {}, searchBox("Search", filter.search, (it) => go({ search: it })))),
      matching.length ? sheet(matching) : empty("Nothing matches"),
    ];
  }

  function sheet(matching) {
    const turnTo = (to) => {
      go({}, to);
      scrollTo(0, 0);
    };
    const { rows, footer } = pageOf(matching, page, turnTo, "worst first");
    return h("div.sheet", {},
      table("Listeners", COLUMNS, rows, (it) => it.text, (it) => toneOf(it.health)), footer);
  }

  return { load, view, title: () => "Channels" };
}

/** The inspection leaves out a channel whose grant is gone, and so its listeners. */
function forbidden(listeners) {
  return listeners.filter((it) => it.health === "forbidden")
    .map((it) => ({ scope: it.scope, listeners: [it] }));
}

/** A listener that the server calls ready may be about to lose events, or be a failing target. */
function judging({ summary, listeners }, targets) {
  const ages = new Map(listeners.map((it) => [it.id, it.oldest_unacknowledged_seconds]));
  const targetOf = new Map(targets.map((it) => [`esub_${it.id}`, it]));
  return ({ id, health }, backlog) => {
    if (TROUBLE.includes(health)) return health;
    const own = targetOf.has(id) ? healthOf(targetOf.get(id)) : health;
    const share = Math.max(backlog / summary.max_backlog, (ages.get(id) ?? 0) / summary.retention_seconds);
    return own !== "failing" && share > WORRYING_SHARE ? "falling_behind" : own;
  };
}

/** A row for each listener, or one for the channel if it has none. */
function rowsOf(channel, judge) {
  const { source, owner_organization: owner, resource } = channel.scope;
  return (channel.listeners.length ? channel.listeners : [null]).map((listener) => {
    const backlog = Number(listener?.pending ?? 0) + Number(listener?.unacknowledged ?? 0);
    const health = listener ? judge(listener, backlog) : UNHEARD;
    return {
      channel, listener, health, backlog,
      rank: WORST_FIRST.indexOf(health),
      text: [source, resource, owner, listener?.subject, listener?.id].join(" ").toLowerCase(),
    };
  });
}

function count(name) {
  return ({ listener }) => (listener ? (listener[name] ? number(listener[name]) : "unknown") : "–");
}

function channelCell({ channel: { scope } }) {
  const granted = scope.owner_organization !== session.organization.name;
  return [
    h("span.name", {}, scope.source),
    granted && h("span.quiet", {}, ` of ${scope.owner_organization}`),
    h("code.id", {}, scope.resource),
  ];
}

const COLUMNS = [
  ["Health", (row) => pill(row.health), "state"],
  ["Channel", channelCell, "subject"],
  ["Listener", ({ listener: it }) => (it ? [it.subject, h("code.id", {}, it.id)] : "–"), "long"],
  ["Published", ({ channel }) => relative(channel.last_published), "short"],
  ["Active", ({ listener: it }) => (it?.receiving ? "waiting now" : relative(it?.last_activity, "–")),
    "short"],
  ["Pending", count("pending"), "number"],
  ["Unacked", count("unacknowledged"), "number"],
  ["Redelivered", count("redelivered"), "number"],
];
