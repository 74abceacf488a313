// Chooses the page for the address and the token, and keeps it live.
//
// A page is a function of (parameters, refresh, redraw) that returns {load, view, title}:
// `load(signal)` fetches its data, and the other two turn that data into elements and text.
// An address with `org` belongs to that organization.

import { currentPlace, remember } from "./address.js";
import { admin } from "./admin.js";
import { alerts } from "./alerts.js";
import { call, takeTokensFrom } from "./api.js";
import { channels } from "./channels.js";
import { h, render } from "./dom.js";
import { drawFreshness, drawHeader } from "./frame.js";
import { Live } from "./live.js";
import { takeAnswer } from "./provider.js";
import { freshToken, keepRenewing } from "./renewal.js";
import { canRead, followOtherTabs, session } from "./session.js";
import { finishSignIn, signInForm } from "./sign-in.js";
import { silences } from "./silences.js";
import { watchDetail } from "./watch-detail.js";
import { watchList } from "./watch-list.js";
import { empty } from "./widgets.js";

const PAGES = new Map([
  ["watches", { open: watchList, label: "Watches", allowed: () => session.mayReadWatches() }],
  ["watch", { open: watchDetail, tab: "watches", allowed: () => session.mayReadWatches() }],
  ["silences", { open: silences, label: "Silences", allowed: () => session.mayReadWatches() }],
  ["channels", { open: channels, label: "Channels", allowed: () => session.may("inspect") }],
  ["alerts", { open: alerts, label: "Alerts", allowed: () => canRead(session.organization) }],
  ["admin", { open: admin, label: "Admin", allowed: () => session.may("admin") }],
]);

const SCROLL_REST_MS = 300;

const main = document.getElementById("page");
let live = null;
let scrolling;

function start(reason = "") {
  live?.stop();
  clearTimeout(scrolling);
  for (const box of document.querySelectorAll("dialog")) box.close();
  main.replaceChildren();
  if (!session.token) askForToken(reason);
  else if (!session.identity) resumeSession();
  else openPage();
}

function askForToken(reason) {
  drawHeader([]);
  drawFreshness({ state: "live" });
  document.title = "Sign in · Tocsin";
  main.append(signInForm(reason, start));
  main.querySelector("[name=token]").focus();
}

function resumeSession() {
  drawHeader([], null, "waiting", start);
  follow((signal) => call("GET", "/v1/whoami", { signal }), (identity) => {
    session.identify(identity);
    setTimeout(start);
  });
}

function openPage() {
  const place = currentPlace();
  const { org } = place.parameters;
  const isForeign = org && !session.identity.organizations.some(({ name }) => name === org);
  if (org && !isForeign) session.choose(org);
  const allowed = [...PAGES].filter(([, page]) => page.allowed());
  const tabs = allowed.filter(([, page]) => page.label).map(([name, page]) => [name, page.label]);
  const [name, { open, tab = name }] =
    allowed.find(([each]) => each === place.page) ?? allowed[0] ?? ["", { open: nothingAllowed }];

  let data;
  const redraw = () => render(main, page.view(data));
  const page = isForeign
    ? foreign(org)
    : open(name === place.page ? place.parameters : {}, () => live.refresh(), redraw);
  let scroll = history.state?.scroll ?? 0;
  follow(page.load, (fresh) => {
    data = fresh;
    redraw();
    if (scroll !== null) scrollTo(0, scroll);
    scroll = null;
    document.title = `${page.title(data)} · Tocsin`;
  }, (freshness) => drawHeader(tabs, tab, freshness, start));
  remember({}); // marks the history entry, so that `hashchange` can tell a return from a first visit
  main.focus({ preventScroll: true });
}

function follow(load, show, onFreshness) {
  live = new Live(load, show, (freshness) => {
    if (freshness.error?.status === 401) {
      session.end();
      start(freshness.error.message);
    } else {
      drawFreshness(freshness);
      onFreshness?.(freshness.state);
    }
  });
}

function nothingAllowed() {
  return message("Nothing to show",
    "The token allows neither watch nor inspect in this organization.");
}

function foreign(organization) {
  return message("This link is for another organization",
    `Sign out, and sign in for ${organization}. The link then opens.`);
}

function message(title, text) {
  return { load: async () => null, view: () => empty(title, h("p", {}, text)), title: () => title };
}

// A page is empty until its data has come, which is too late for the browser's own restoring.
function keepScroll() {
  if (main.hasChildNodes()) remember({ scroll: scrollY });
}

history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(keepScroll, SCROLL_REST_MS);
});
addEventListener("click", ({ target }) => target.closest("a") && keepScroll(), true);
addEventListener("hashchange", ({ oldURL }) => {
  if (!history.state) remember({ from: new URL(oldURL).hash });
  start();
});
addEventListener("keydown", (event) => {
  const search = main.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.closest("input, select, textarea, dialog")) {
    event.preventDefault();
    search.focus();
  }
});

takeTokensFrom(freshToken);
keepRenewing();
const answer = takeAnswer();
if (answer) {
  drawHeader([]);
  main.replaceChildren(h("p.quiet", { role: "status" }, "Signing in…"));
}
const failure = answer ? await finishSignIn(answer) : "";
followOtherTabs(start);
start(failure);
