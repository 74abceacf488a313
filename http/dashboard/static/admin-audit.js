// Who changed what, and when.

import { amend, named, serverPages } from "./admin-parts.js";
import { h } from "./dom.js";
import { moment } from "./format.js";
import { menuOptions } from "./forms.js";
import { empty, searchBox, table } from "./widgets.js";

// Labels, by the first word of an entry's action.
const KINDS = {
  "": "All changes", watch: "Watches", silence: "Silences", target: "Targets", token: "Tokens",
  grant: "Grants", limits: "Limits", subscription: "Subscriptions", keys: "Pruned keys",
  backup: "Backups", data: "Repairs and restores",
};
const COLUMNS = [
  ["Change", (it) => [it.action.replace(/[._]/g, " "), " ", named(it.name)], "subject"],
  ["When", (it) => h("time", { datetime: it.time }, moment(it.time)), "short"],
  ["By", author],
  ["Organization", (it) => it.organization || "–"],
  ["Detail", (it) => it.detail || "–", "long"],
];

export function audit(parameters, refresh) {
  const pages = serverPages("/v1/admin/audit", refresh);

  function narrow(changes) {
    amend(parameters, changes);
    pages.rewind();
  }

  function view(page) {
    const { action = "", organization } = parameters;
    const kinds = menuOptions(Object.entries(KINDS), action);
    const onchange = ({ target }) => narrow({ action: target.value });
    return [
      h("div.searches", {},
        h("select", { "aria-label": "Kind of change", onchange }, kinds),
        searchBox("Organization", organization, (text) => narrow({ organization: text }))),
      page.entries.length || page.before.length
        ? h("div.sheet.admin", {},
          table("Audit trail", COLUMNS, page.entries, (it) => it.number), pages.pager(page))
        : empty("No such changes", organization && h("p", {}, "Give an organization's whole name.")),
    ];
  }

  const load = (signal) =>
    pages.load(signal, { action: parameters.action, organization: parameters.organization });
  return { summary: "Who changed what, the newest first.", load, view };
}

function author({ by }) {
  const origin = by.token ?? (by.issuer.includes("://") ? "(provider)" : by.issuer);
  return [by.subject, h("code.id", { title: by.issuer }, origin)];
}
