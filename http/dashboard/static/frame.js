// What surrounds every page: the navigation, and the word on whether the page is up to date.

import { currentPlace, linkTo } from "./address.js";
import { h, render } from "./dom.js";
import { moment } from "./format.js";
import { menuOptions } from "./forms.js";
import { signOut } from "./renewal.js";
import { session } from "./session.js";
import { shape } from "./states.js";
import { button } from "./widgets.js";

const FRESHNESS = {
  live: ["good", "Live"],
  waiting: ["blank", "Updating"],
  stale: ["bad", "Not live"],
  impaired: ["bad", "Not working"],
};
const NOT_RECORDING = "Nothing is recorded, and no alarm can go off.";
const NOT_DELIVERING = "Events are not getting through, and alerts may be held up.";
const CONSEQUENCES = { log_unavailable: NOT_DELIVERING, log_full: NOT_DELIVERING };

/** `tabs` are [page, label] pairs; `restart` is called when the session has changed. */
export function drawHeader(tabs, current, freshness, restart) {
  const tab = ([page, label]) =>
    h("a", { href: linkTo(page), "aria-current": page === current && "page" }, label);
  render(document.getElementById("top"),
    h("span.brand", {}, h("img", { src: "bell.svg", alt: "", width: 24, height: 24 }), "Tocsin"),
    session.identity
      ? [h("nav", { "aria-label": "Sections" }, tabs.map(tab)), account(freshness, restart)]
      : restart && h("div.account", {}, signOutButton(restart)));
}

function signOutButton(restart) {
  return button("Sign out", () => {
    signOut();
    restart();
  }, "small");
}

function account(freshness, restart) {
  const [tone, word] = FRESHNESS[freshness];
  const { subject, organizations } = session.identity;
  const names = menuOptions(organizations.map(({ name }) => [name, name]), session.organization.name);
  const onchange = ({ target }) => {
    session.choose(target.value);
    // The address names something of the organization that was just left.
    if (currentPlace().parameters.org) history.replaceState(null, "", linkTo("watches"));
    restart();
  };
  return h("div.account", {},
    h(`span.freshness.${tone}`, {}, shape(tone), word),
    organizations.length > 1
      ? h("select", { "aria-label": "Organization", onchange }, names)
      : h("span.organization", { title: "Organization" }, session.organization.name),
    h("span.who.quiet", { title: "Signed in as" }, subject),
    signOutButton(restart));
}

/** Anything but "live" takes the colour out of the page: an old green must not look well. */
export function drawFreshness({ state, error, answeredAt }) {
  document.body.dataset.freshness = state;
  render(document.getElementById("outage"),
    state === "stale" && h("p", {},
      h("strong", {}, error.message),
      answeredAt && ` What you see is from ${moment(answeredAt)} and may be wrong.`,
      " Trying again."),
    state === "impaired" && h("p", {},
      h("strong", {}, CONSEQUENCES[error.code] ?? NOT_RECORDING), " ",
      error.message.replace(/; try again/, "")));
  if (state === "waiting") document.title = "Tocsin";
  else if (state !== "live") document.title = `${FRESHNESS[state][1]} · Tocsin`;
}
