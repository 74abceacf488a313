// What each organization uses, and its limits.

import { named, serverPages } from "./admin-parts.js";
import { call } from "./api.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { field } from "./forms.js";
import { announce } from "./notices.js";
import { button, empty, table } from "./widgets.js";

const ORGANIZATIONS = "/v1/admin/organizations";
const LIMITS = {
  max_watches: ["Watches", 0],
  max_subscriptions: ["Subscriptions", 0],
  max_output_bytes: ["Bytes of output", 0],
  max_backlog: ["Backlog of a listener", 1],
  max_held_per_org: ["Events held", 1],
  publish_rate: ["Events a second", 0],
};

const pathOf = (name) => `${ORGANIZATIONS}/${encodeURIComponent(name)}`;
const inWords = (limit, value) => (limit === "publish_rate" && !value ? "no limit" : number(value));

export function organizations(_, refresh) {
  const pages = serverPages(ORGANIZATIONS, refresh);
  const columns = [
    ["Organization", (it) => named(it.name), "subject"],
    ["Watches", (it) => share(it.usage.watches, it.limits_in_force.max_watches), "number"],
    ["Subscriptions", (it) => share(it.usage.subscriptions, it.limits_in_force.max_subscriptions),
      "number"],
    ["Tokens", (it) => number(it.usage.tokens), "number"],
    ["Targets", (it) => number(it.usage.targets), "number"],
    ["Own limits", ownLimits, "long"],
    ["Actions", (it) => button("Limits…", () => editLimits(it, refresh), "small",
      { "aria-label": `Limits of ${it.name}` }), "act"],
  ];
  const view = (page) => (page.organizations.length || page.before.length
    ? h("div.sheet.admin", {},
      table("Organizations", columns, page.organizations, (it) => it.name), pages.pager(page))
    : empty("No organizations", h("p", {}, "One is listed once it has a token, watch or target.")));
  return { summary: "What each one uses, and how much it may.", load: pages.load, view };
}

function share(used, most) {
  if (used >= most) return h("strong.bad", {}, `${number(used)} of ${number(most)}, full`);
  return [number(used), h("span.quiet", {}, ` of ${number(most)}`)];
}

function ownLimits({ limits }) {
  const lines = Object.entries(limits)
    .map(([name, value]) => h("div", {}, `${LIMITS[name][0]}: ${inWords(name, value)}`));
  return lines.length ? lines : h("span.quiet", {}, "none");
}

function editLimits({ name, limits, limits_in_force: inForce }, done) {
  const limitField = ([limit, [label, min]]) =>
    field(label, limit, `In force: ${inWords(limit, inForce[limit])}.`,
      { type: "number", min, max: 2 ** 31 - 1, value: limits[limit] });
  const content = [
    h("p", {}, "Leave one empty to use the server's. Lowering a limit removes no watch or subscription."),
    h("div.fields", {}, Object.entries(LIMITS).map(limitField)),
  ];
  dialog(`Limits of ${name}`, content, "Save", async (values) => {
    // The route replaces them all, so what others have changed meanwhile is read first.
    const { limits: body } = await call("GET", pathOf(name));
    for (const [limit, text] of values) {
      const value = text === "" ? undefined : Number(text);
      if (value !== limits[limit]) body[limit] = value;
    }
    await call("PUT", pathOf(name), { body });
    announce("Saved.");
    done();
  });
}
