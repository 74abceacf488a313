// Renews a provider's token when half of its life has gone, and revokes it at sign-out.

import { complain } from "./notices.js";
import { refresh, revoke } from "./provider.js";
import { session } from "./session.js";

const LOOK_EVERY_MS = 5_000;
// The lock is held this much longer, since other tabs see a change of storage a moment late.
const SPREAD_MS = 1_000;

let underWay = null;

/** Waits only if the token has expired, as after a laptop's sleep. Throws if no new one comes. */
export async function freshToken() {
  if (isDue()) {
    underWay ??= renewInOneTab().finally(() => (underWay = null));
    if (Date.now() >= session.credentials.expiresAt) await underWay;
    else underWay.catch(() => {}); // the next call tries again
  }
  return session.token;
}

/** For a hidden tab, which makes no calls: a provider may end a sign-in that lies idle. */
export function keepRenewing() {
  setInterval(() => freshToken().catch(() => {}), LOOK_EVERY_MS);
}

export function signOut() {
  const refreshToken = session.credentials?.refreshToken;
  session.end();
  if (refreshToken) giveBack(refreshToken);
}

function isDue() {
  const { refreshToken, renewAt } = session.credentials ?? {};
  return Boolean(refreshToken) && Date.now() >= renewAt;
}

/** A provider may take a second use of a refresh token for theft, and end the sign-in. */
function renewInOneTab() {
  return new Promise((resolve, reject) => navigator.locks.request("tocsin renewal", async () => {
    if (!isDue()) return resolve();
    await renew().then(resolve, reject);
    await new Promise((wake) => setTimeout(wake, SPREAD_MS));
  }).catch(reject));
}

async function renew() {
  const { id, refreshToken } = session.credentials;
  const renewed = await refresh(refreshToken).catch((error) => {
    // The token then serves until it expires, and the server's 401 asks for a new sign-in.
    if (["sign_in_refused", "no_sign_in"].includes(error.code)) return { refreshToken: null };
    throw error;
  });
  if (session.credentials?.id === id) session.amend(renewed);
  else if (renewed.refreshToken) giveBack(renewed.refreshToken);
}

function giveBack(refreshToken) {
  revoke(refreshToken).catch((error) =>
    complain(`You are signed out here, but the provider was not told. ${error.message}`));
}
