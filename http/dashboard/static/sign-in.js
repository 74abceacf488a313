// The form that asks for a token.

import { call } from "./api.js";
import { h } from "./dom.js";
import { canRead, session } from "./session.js";
import { field, form } from "./widgets.js";

/** `reason` says why the last session ended, if it did not end by choice. */
export function signInForm(reason, done) {
  const hint = ["A new server writes one to ", h("code", {}, "admin.token"), " in its data directory."];
  const token = field("Token", "token", hint,
    { type: "password", required: true, autocomplete: "current-password" });
  // Password managers want a user name to file the token under.
  const user = h("input", { hidden: true, autocomplete: "username", value: "tocsin" });
  return h("section.sign-in.card", {},
    h("h1", {}, "Sign in"),
    reason && h("p.problem", { role: "alert" }, reason),
    form([user, token], h("button.primary", {}, "Sign in"), async (values) => {
      await signIn(values.get("token").trim().replace(/^bearer\s+/i, ""));
      done();
    }));
}

async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new Error("A token is ASCII, with no spaces. Copy it again.");
  const identity = await call("GET", "/v1/whoami", { token });
  if (!identity.organizations.some(canRead)) {
    throw new Error("This token can see nothing here. Use one that allows watch or inspect.");
  }
  session.begin(token, identity);
}
