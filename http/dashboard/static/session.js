// Who is signed in. All tabs share the sign-in, and each chooses its own organization.

import { forAllTabs, forThisTab } from "./storage.js";

// {id, token}, and from a provider {refreshToken, renewAt, expiresAt} too. A renewal keeps the id.
const stored = forAllTabs("sign-in");
const organization = forThisTab("organization");

let ownId = stored.get()?.id;

export const randomText = () => base64Url(crypto.getRandomValues(new Uint8Array(32)));

export function base64Url(bytes) {
  const text = btoa(String.fromCharCode(...bytes));
  return text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

export const session = {
  identity: null,
  organization: null,

  /** Null too after another tab has signed in anew, until this one has taken that up. */
  get credentials() {
    const credentials = stored.get();
    return credentials?.id === ownId ? credentials : null;
  },

  get token() {
    return this.credentials?.token ?? null;
  },

  begin(credentials, identity) {
    ownId = randomText();
    stored.set({ ...credentials, id: ownId });
    this.identify(identity);
  },

  identify(identity) {
    this.identity = identity;
    this.choose(organization.get());
  },

  amend(changes) {
    stored.set({ ...this.credentials, ...changes });
  },

  choose(name) {
    const all = this.identity.organizations;
    this.organization = all.find((each) => each.name === name) ?? all.find(canRead) ?? all[0];
    organization.set(this.organization.name);
  },

  end() {
    if (this.credentials) stored.set(null);
    organization.set(null);
    takeUpStored();
  },

  /** `admin` is for the whole server, in whichever organization it was given. */
  may(permission) {
    if (permission === "admin") return this.identity.organizations.some(canAdminister);
    return this.organization.permissions.includes(permission);
  },

  mayReadWatches() {
    const { sources } = this.identity;
    const ownsSource = !sources.length || sources.includes("tocsin");
    return ownsSource && (this.may("watch") || this.may("inspect"));
  },
};

export function canRead({ permissions }) {
  return permissions.includes("watch") || permissions.includes("inspect");
}

export const canAdminister = ({ permissions }) => permissions.includes("admin");

/** Calls `changed` when another tab has signed in or out. */
export function followOtherTabs(changed) {
  function look() {
    if (stored.get()?.id === ownId) return;
    takeUpStored();
    changed();
  }
  addEventListener("storage", look);
  // A page that the browser had put to sleep has missed that event.
  addEventListener("pageshow", look);
  document.addEventListener("visibilitychange", look);
}

function takeUpStored() {
  ownId = stored.get()?.id;
  Object.assign(session, { identity: null, organization: null });
}
