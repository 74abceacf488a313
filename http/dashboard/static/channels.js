// Channels and their listeners. The inspection comes whole, and one page of it is drawn.

import { linkTo } from "./address.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { counted, number, relative } from "./format.js";
import { session } from "./session.js";
import { pill, toneOf } from "./states.js";
import { empty, heading, pager, searchBox, stateFilter, table } from "./widgets.js";

const PAGE_SIZE = 50;
const UNHEARD = "no_listener";
const WORST_FIRST = ["reset_required", "unavailable", "reconciling", "ready", UNHEARD];

export function channels({ state = "", search = "" }, refresh, redraw) {
  const filter = { state, search };
  let start = 0;

  function go(changes, from = 0) {
    Object.assign(filter, changes);
    start = from;
    history.replaceState(null, "", linkTo("channels", filter));
    redraw();
  }

  async function load(signal) {
    const inspection = await call("GET", "/v1/inspection", { signal });
    const rows = inspection.channels.flatMap(rowsOf);
    rows.sort((a, b) => a.rank - b.rank || b.backlog - a.backlog || (a.text < b.text ? -1 : 1));
    const counts = Object.fromEntries(WORST_FIRST.map((health) => [health, 0]));
    for (const row of rows) counts[row.health] += 1;
    return { rows, counts, channelCount: inspection.channels.length };
  }

  function view({ rows, counts, channelCount }) {
    if (!rows.length) {
      const hint = "A channel shows here once something publishes or subscribes to it.";
      return [heading("Channels", ""), empty("No channels yet", h("p", {}, hint))];
    }
    const listeners = counted(rows.length - counts[UNHEARD], "listener");
    const trouble = counts.reset_required + counts.unavailable;
    const text = filter.search.toLowerCase();
    const matching = rows.filter(
      (row) => (!filter.state || row.health === filter.state) && row.text.includes(text));
    return [
      heading("Channels", [
        trouble > 0 && [h("strong.bad", {}, `${number(trouble)} in trouble`), " of "],
        `${listeners} on ${counted(channelCount, "channel")}`,
      ]),
      h("div.toolbar", {},
        stateFilter([["", rows.length], ...Object.entries(counts)], filter.state,
          (chosen) => go({ state: chosen })),
        h("div.searches", {}, searchBox("Search", filter.search, (it) => go({ search: it })))),
      matching.length ? sheet(matching) : empty("Nothing matches"),
    ];
  }

  function sheet(rows) {
    if (start >= rows.length) start = 0;
    const end = Math.min(start + PAGE_SIZE, rows.length);
    const turn = (from) => () => {
      go({}, from);
      scrollTo(0, 0);
    };
    return h("div.sheet", {},
      table("Listeners", COLUMNS, rows.slice(start, end), (it) => it.text, (it) => toneOf(it.health)),
      pager(`${number(start + 1)} to ${number(end)} of ${number(rows.length)}, worst first`,
        start > 0 && turn(start - PAGE_SIZE), end < rows.length && turn(end)));
  }

  return { load, view, title: () => "Channels" };
}

/** A row for each listener, or one for the channel if it has none. */
function rowsOf(channel) {
  const { source, owner_organization: owner, resource } = channel.scope;
  return (channel.listeners.length ? channel.listeners : [null]).map((listener) => {
    const health = listener?.health ?? UNHEARD;
    return {
      channel, listener, health,
      rank: WORST_FIRST.indexOf(health),
      backlog: Number(listener?.pending ?? 0) + Number(listener?.unacknowledged ?? 0),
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
