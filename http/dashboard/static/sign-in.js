// The two ways in: the provider's own page, and a pasted token.

import { call } from "./api.js";
import { h } from "./dom.js";
import { field, form } from "./forms.js";
import { goToProvider, revoke } from "./provider.js";
import { canAdminister, canRead, session } from "./session.js";

/** `reason` says why the last session or attempt ended, if it did not end by choice. */
export function signInForm(reason, done) {
  const hint = ["A new server writes one to ", h("code", {}, "admin.token"), " in its data directory."];
  const token = field("Token", "token", hint,
    { type: "password", required: true, autocomplete: "current-password" });
  // Password managers want a user name to file the token under.
  const user = h("input", { hidden: true, autocomplete: "username", value: "tocsin" });
  const byToken = form([user, token], h("button.primary", {}, "Sign in"), async (values) => {
    const text = values.get("token").trim().replace(/^bearer\s+/i, "");
    if (!/^[!-~]+$/.test(text)) throw new Error("A token is ASCII, with no spaces. Copy it again.");
    await signIn({ token: text }, "This token can see nothing here. Use one that allows");
    done();
  });
  offerProvider(byToken);
  return h("section.sign-in.card", {},
    h("h1", {}, "Sign in"),
    reason && h("p.problem", { role: "alert" }, reason),
    byToken,
    h("small", {}, "You stay signed in on this browser until you sign out."));
}

const RETRY_MS = 2_000;

async function offerProvider(byToken) {
  const offer = await call("GET", "/v1/sign-in", { token: null }).catch(() => null);
  if (!byToken.isConnected) return;
  if (!offer) setTimeout(offerProvider, RETRY_MS, byToken);
  if (!offer?.provider) return;
  const go = h("button.primary.provider", {}, `Sign in with ${offer.provider}`);
  byToken.before(form([], go, goToProvider), h("p.or.quiet", {}, "or paste a token"));
  byToken.querySelector("button").className = "plain";
  if (!byToken.elements.token.value) go.focus();
}

/** `answer` is from `takeAnswer`. Gives the reason if it fails. */
export async function finishSignIn(answer) {
  let credentials;
  try {
    credentials = await answer;
    await signIn(credentials, "Your account can see nothing here. Ask the operator for");
  } catch (error) {
    if (credentials?.refreshToken) revoke(credentials.refreshToken).catch(() => {});
    if (error.status !== 401) return error.message;
    return `The provider signed you in, but this server refuses its token. ${error.message}`;
  }
}

async function signIn(credentials, lack) {
  const identity = await call("GET", "/v1/whoami", { token: credentials.token });
  if (!identity.organizations.some((it) => canRead(it) || canAdminister(it))) {
    throw new Error(`${lack} watch, inspect or admin.`);
  }
  session.begin(credentials, identity);
}
