// The operator's pages, which cover the whole server.
//
// A section is a page whose `view` leaves out the heading, and that may have `summary` and `action`.

import { linkTo } from "./address.js";
import { audit } from "./admin-audit.js";
import { cluster } from "./admin-cluster.js";
import { grants } from "./admin-grants.js";
import { organizations } from "./admin-organizations.js";
import { targets } from "./admin-targets.js";
import { tokens } from "./admin-tokens.js";
import { h } from "./dom.js";
import { heading } from "./widgets.js";

const SECTIONS = [
  ["tokens", "Tokens", tokens],
  ["grants", "Grants", grants],
  ["targets", "Targets", targets],
  ["organizations", "Organizations", organizations],
  ["audit", "Audit trail", audit],
  ["cluster", "Cluster", cluster],
];

export function admin(parameters, refresh, redraw) {
  const [current, title, open] =
    SECTIONS.find(([name]) => name === parameters.section) ?? SECTIONS[0];
  const section = open({ ...parameters, section: current }, refresh, redraw);
  const link = ([name, label]) => h("a",
    { href: linkTo("admin", { section: name }), "aria-current": name === current && "page" }, label);
  const view = (data) => [
    h("nav.sections", { "aria-label": "Administration" }, SECTIONS.map(link)),
    heading(title, section.summary, section.action),
    section.view(data),
  ];
  return { load: section.load, view, title: () => title };
}
