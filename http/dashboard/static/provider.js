// Signing in at the OIDC provider: the authorization code flow with PKCE (RFC 6749, RFC 7636).

import { call } from "./api.js";
import { base64Url, randomText } from "./session.js";
import { forThisTab } from "./storage.js";

const REDIRECT_URI = new URL(".", import.meta.url).href;
const attempt = forThisTab("attempt");

export async function goToProvider() {
  if (!isSecureContext) throw new Error("Signing in there needs this page to be served over HTTPS.");
  const { url, issuer, names_issuer: namesIssuer } =
    await call("GET", "/v1/sign-in/authorization", { token: null });
  const [state, verifier] = [randomText(), randomText()];
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  attempt.set({ state, verifier, issuer, namesIssuer, place: location.hash });
  location.assign(`${url}&${new URLSearchParams({
    redirect_uri: REDIRECT_URI,
    state,
    code_challenge: base64Url(new Uint8Array(digest)),
    code_challenge_method: "S256",
  })}`);
}

/**
 * If the provider has sent the browser here, this takes its answer out of the address at once,
 * puts back the link that was opened, and gives a promise of credentials. Otherwise, null.
 */
export function takeAnswer() {
  const answer = [location.hash, location.search]
    .map((part) => new URLSearchParams(part.slice(1)))
    .find((it) => !isPlace(it) && (it.has("code") || it.has("error")));
  if (!answer) return null;
  const asked = attempt.get();
  attempt.set(null);
  history.replaceState(null, "", REDIRECT_URI + (asked?.place ?? ""));
  return redeem(answer, asked);
}

// The dashboard's own addresses are like #watch?name=backup.
const isPlace = (parameters) => [...parameters.keys()][0]?.includes("?");

async function redeem(answer, asked) {
  if (!asked || answer.get("state") !== asked.state) {
    throw new Error("That sign-in was not begun in this tab, or is used up. Sign in again.");
  }
  // RFC 9207: the answer must not be another provider's.
  if ((asked.namesIssuer || answer.has("iss")) && answer.get("iss") !== asked.issuer) {
    throw new Error("The answer did not come from this server's provider.");
  }
  if (answer.has("error")) {
    const why = [answer.get("error"), answer.get("error_description")].filter(Boolean).join(": ");
    throw new Error(`The provider did not sign you in (${why}).`);
  }
  return obtain("code",
    { code: answer.get("code"), code_verifier: asked.verifier, redirect_uri: REDIRECT_URI });
}

export const refresh = (refreshToken) => obtain("renewal", { refresh_token: refreshToken });

export function revoke(refreshToken) {
  const body = { refresh_token: refreshToken };
  return call("POST", "/v1/sign-in/revocation", { token: null, body });
}

async function obtain(step, body) {
  const askedAt = Date.now();
  const tokens = await call("POST", `/v1/sign-in/${step}`, { token: null, body });
  const lifeMs = tokens.expires_in * 1000;
  return {
    token: tokens.access_token,
    refreshToken: tokens.refresh_token ?? body.refresh_token,
    renewAt: askedAt + lifeMs / 2,
    expiresAt: askedAt + lifeMs - 1000, // a JWT's expiry is rounded down to a second
  };
}
