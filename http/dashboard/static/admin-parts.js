// What several of the operator's pages share.

import { linkTo, queryOf, remember } from "./address.js";
import { call } from "./api.js";
import { confirmDeletion } from "./dialogs.js";
import { h } from "./dom.js";
import { choice, field } from "./forms.js";
import { PAGE_ROWS, pageOf, pager, searched } from "./paging.js";
import { session } from "./session.js";
import { button, empty, searchBox, table } from "./widgets.js";

export const named = (text) => h("span.name", {}, text);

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
  const ask = () => confirmDeletion(
    { question: `Revoke ${what}?`, warning, verb: "Revoke", path, success: "Revoked." }, done);
  return button("Revoke…", ask, "small", { "aria-label": `Revoke ${what}` });
}

/** Change a section's parameters, and the address with them. */
export function amend(parameters, changes) {
  remember({}, linkTo("admin", Object.assign(parameters, changes)));
}

/** The view of a list that comes whole, and is searched and paged here. */
export function searchedList({ label, columns, textOf, none }, parameters, redraw) {
  let page = 0;
  const turnTo = (to) => {
    page = to;
    redraw();
  };
  const search = (q) => {
    amend(parameters, { q });
    turnTo(0);
  };
  return (items) => {
    if (!items.length) return empty(`No ${label}`, h("p", {}, none));
    const found = searched(items, parameters.q ?? "", (it) => textOf(it).join(" "));
    const { rows, footer } = pageOf(found, page, turnTo);
    return [
      h("div.searches", {}, searchBox(`Search ${label}`, parameters.q, search)),
      found.length
        ? h("div.sheet.admin", {}, table(label, columns, rows, (it) => it.id), footer)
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
      const query = queryOf({ ...filters, limit: PAGE_ROWS, after: before.at(-1) });
      return { ...(await call("GET", path + query, { signal })), before };
    },
    pager: ({ before, next }) => pager(`Page ${before.length + 1}`,
      before.length > 0 && (() => turnTo(before.slice(0, -1))),
      next && (() => turnTo([...before, next]))),
  };
}
