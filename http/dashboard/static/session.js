// Who is signed in. The token is kept for this tab alone, and goes when the tab is closed.

const TOKEN = "tocsin.token";
const ORGANIZATION = "tocsin.organization";

// A browser that blocks storage throws on any use of it; the session then lasts until a reload.
const storage = (() => {
  try {
    return window.sessionStorage;
  } catch {
    return null;
  }
})();

export const session = {
  token: storage?.getItem(TOKEN) ?? null,
  identity: null,
  organization: null,

  begin(token, identity) {
    Object.assign(this, { token, identity });
    storage?.setItem(TOKEN, token);
    this.choose(storage?.getItem(ORGANIZATION));
  },

  choose(name) {
    const all = this.identity.organizations;
    this.organization = all.find((each) => each.name === name) ?? all.find(canRead) ?? all[0];
    storage?.setItem(ORGANIZATION, this.organization.name);
  },

  end() {
    Object.assign(this, { token: null, identity: null, organization: null });
    storage?.removeItem(TOKEN);
    storage?.removeItem(ORGANIZATION);
  },

  may(permission) {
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
