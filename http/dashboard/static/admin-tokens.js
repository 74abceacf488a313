// The server's own tokens.

import {
  chosenPermissions, named, organizationField, permissionChoices, revokeButton, searchedList,
} from "./admin-parts.js";
import { call, now } from "./api.js";
import { dialog, showOnce } from "./dialogs.js";
import { h } from "./dom.js";
import { relative } from "./format.js";
import { field } from "./forms.js";
import { button, copyable } from "./widgets.js";

const TOKENS = "/v1/admin/tokens";
const HOUR_MS = 3_600_000;
const PERMISSIONS = {
  watch: "Set watches, and see their keys and output.",
  inspect: "See watches and channels, and change nothing.",
  publish: "Publish events.",
  subscribe: "Receive events.",
  metrics: "Read the whole server's metrics.",
  admin: "Run the whole server, and make any token.",
  access: "Send batches of beats. The others imply it.",
};

export function tokens(parameters, refresh, redraw) {
  const revoke = ({ id, subject }) => revokeButton(`the token of ${subject}`,
    [h("code", {}, id), " stops working at once, and for good. If it is yours, you are signed out."],
    `${TOKENS}/${id}`, refresh);
  const view = searchedList({
    label: "tokens",
    none: "Everybody here signs in at the provider.",
    textOf: (it) => [it.id, it.subject, it.organization, ...it.permissions, ...it.sources],
    columns: [
      ["Subject", (it) => [named(it.subject), h("code.id", {}, it.id)], "subject"],
      ["Organization", (it) => it.organization, "long"],
      ["Permissions", allowance, "long"],
      ["Created", (it) => relative(it.created_at), "short"],
      ["Last used", lastUse, "short"],
      ["Expires", expiry, "short"],
      ["Actions", revoke, "act"],
    ],
  }, parameters, redraw);
  const newestFirst = (a, b) => Date.parse(b.created_at) - Date.parse(a.created_at);
  return {
    summary: "Who may call this server. A token's text is shown only when it is made.",
    action: button("New token", () => newToken(refresh), "primary"),
    load: async (signal) => (await call("GET", TOKENS, { signal })).tokens.sort(newestFirst),
    view,
  };
}

function allowance({ permissions, sources }) {
  return [
    permissions.join(", ") || "access",
    sources.length > 0 && h("div.quiet", {}, `only from ${sources.join(", ")}`),
  ];
}

// The server records only the hour of the last use.
function lastUse({ last_used_at: hour }) {
  if (hour && now() - Date.parse(hour) < HOUR_MS) return "this hour";
  return [hour && "about ", relative(hour)];
}

function expiry({ expires_at: time }) {
  return Date.parse(time) <= now() ? h("strong.bad", {}, "expired ", relative(time)) : relative(time);
}

function newToken(done) {
  const content = [
    h("div.fields", {},
      field("Subject", "subject", "Who holds it, such as orders.", { required: true }),
      organizationField("Organization", "Where its permissions apply.")),
    permissionChoices(PERMISSIONS),
    h("div.fields", {},
      field("Sources", "sources", "Separated by commas; empty for all. Watches need tocsin."),
      field("Lifetime", "expires", "Such as 90d. Empty: until it is revoked.")),
  ];
  dialog("New token", content, "Create token", async (values) => {
    const sources = values.get("sources").split(/[\s,]+/).filter(Boolean);
    const body = {
      subject: values.get("subject").trim(),
      organization: values.get("organization").trim(),
      permissions: chosenPermissions(values),
      sources: sources.length ? sources : undefined,
      expires: values.get("expires").trim() || undefined,
    };
    const { token } = await call("POST", TOKENS, { body });
    done();
    showOnce(`The token of ${body.subject}`,
      h("p", {}, "Copy it now. The server keeps only its hash, and cannot show it again."),
      copyable("New token", token));
  });
}
