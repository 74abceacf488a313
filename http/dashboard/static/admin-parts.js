// What several of the operator's pages share.

import { linkTo, remember } from "./address.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { session } from "./session.js";
import { announce, button, choice, dialog, empty, field, pager, searchBox, table } from "./widgets.js";

const PAGE_ROWS = 50;

export const named = (text) => h("span.name", {}, text);
export const words = (text) => text.split(/[\s,]+/).filter(Boolean);

export function organizationField(label = "Organization", hint = "") {
  return field(label, "organization", hint, { required: true, value: session.organization.name });
}

/** `meanings` are by permission. */
export function permissionChoices(meanings) {
  const box = ([name, meaning]) => choice("checkbox", "permissions", name,
    h("span", {}, h("b", {}, name), " ", h("span.quiet", {}, meaning)));
  return h("fieldset.permissions", {}, h("legend", {}, "Permissions"), Object.entries(meanings).map(box));
}

export function chosenPermissions(values) {
  if (!values.has("permissions")) throw new Error("Choose at least one of the “Permissions”.");
  return values.getAll("permissions");
}

export function revokeButton(what, warning, path, done) {
  const ask = () => dialog(`Revoke ${what}?`, h("p", {}, warning), "Revoke", async () => {
    await call("DELETE", path);
    announce("Revoked.");
    done();
  }, "danger");
  return button("Revoke…", ask, "small", { "aria-label": `Revoke ${what}` });
}

/** Change a section's parameters, and the address with them. */
export function amend(parameters, changes) {
  remember({}, linkTo("admin", Object.assign(parameters, changes)));
}

/** The view of a list that comes whole, and is searched and paged here. */
export function searchedList({ label, columns, textOf, none }, parameters, redraw) {
  let page = 0;
  const turnTo = (to) => () => {
    page = to;
    redraw();
  };
  const search = (q) => {
    amend(parameters, { q });
    turnTo(0)();
  };
  return (items) => {
    if (!items.length) return empty(`No ${label}`, h("p", {}, none));
    const sought = words((parameters.q ?? "").toLowerCase());
    const found = items.filter((it) => {
      const text = textOf(it).join(" ").toLowerCase();
      return sought.every((word) => text.includes(word));
    });
    page = Math.min(page, Math.max(0, Math.ceil(found.length / PAGE_ROWS) - 1));
    const [from, to] = [page * PAGE_ROWS, Math.min((page + 1) * PAGE_ROWS, found.length)];
    return [
      h("div.searches", {}, searchBox(`Search ${label}`, parameters.q, search)),
      found.length
        ? h("div.sheet.admin", {},
          table(label, columns, found.slice(from, to), (it) => it.id),
          pager(`${number(from + 1)}–${number(to)} of ${number(found.length)}`,
            from > 0 && turnTo(page - 1), to < found.length && turnTo(page + 1)))
        : empty("Nothing matches"),
    ];
  };
}

/** A list that the server gives in pages, each of which names the `next`. */
export function serverPages(path, refresh) {
  let cursors = [];
  function turnTo(to) {
    cursors = to;
    refresh();
  }
  return {
    rewind: () => turnTo([]),
    async load(signal, filters = {}) {
      const before = cursors;
      const query = Object.entries({ ...filters, limit: PAGE_ROWS, after: before.at(-1) });
      const given = new URLSearchParams(query.filter(([, value]) => value));
      return { ...(await call("GET", `${path}?${given}`, { signal })), before };
    },
    pager: ({ before, next }) => pager(`Page ${before.length + 1}`,
      before.length > 0 && (() => turnTo(before.slice(0, -1))),
      next && (() => turnTo([...before, next]))),
  };
}
