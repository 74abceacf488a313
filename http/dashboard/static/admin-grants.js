// Grants, which open one organization's events to another.

import {
  chosenPermissions, named, permissionChoices, revokeButton, searchedList,
} from "./admin-parts.js";
import { call } from "./api.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { field } from "./forms.js";
import { announce } from "./notices.js";
import { session } from "./session.js";
import { button } from "./widgets.js";

const GRANTS = "/v1/admin/grants";
const PERMISSIONS = { subscribe: "Receive its events.", publish: "Publish events to it." };

export function grants(parameters, refresh, redraw) {
  const revoke = ({ id, source, to }) => revokeButton(`the grant of ${source} to ${to}`,
    "Delivery stops at once. Backlogs go on growing, so a new grant leaves no gap.",
    `${GRANTS}/${id}`, refresh);
  const view = searchedList({
    label: "grants",
    none: "Each organization can use only what it owns.",
    textOf: (it) => [it.id, it.owner, it.to, it.source, it.resource, ...it.permissions],
    columns: [
      ["Source", (it) => [named(it.source), h("code.id", {}, it.id)], "subject"],
      ["Resource", (it) => it.resource ?? h("span.quiet", {}, "all"), "long"],
      ["Owner", (it) => it.owner],
      ["Granted to", (it) => it.to],
      ["Permissions", (it) => it.permissions.join(", ")],
      ["Actions", revoke, "act"],
    ],
  }, parameters, redraw);
  return {
    summary: "A grant opens one organization's source to another.",
    action: button("New grant", () => newGrant(refresh), "primary"),
    load: async (signal) => (await call("GET", GRANTS, { signal })).grants,
    view,
  };
}

function newGrant(done) {
  const required = { required: true };
  const content = [
    h("div.fields", {},
      field("Owner", "owner", "The organization that has the events.",
        { value: session.organization.name, ...required }),
      field("Granted to", "to", "The organization that gains access.", required),
      field("Source", "source", "Such as shop, or tocsin for watches.", required),
      field("Resource", "resource", "Empty for all of the source's.")),
    permissionChoices(PERMISSIONS),
  ];
  dialog("New grant", content, "Grant", async (values) => {
    const texts = ["owner", "to", "source", "resource"]
      .map((name) => [name, values.get(name).trim() || undefined]);
    const body = { ...Object.fromEntries(texts), permissions: chosenPermissions(values) };
    await call("POST", GRANTS, { body });
    announce("Granted.");
    done();
  });
}
