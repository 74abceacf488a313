// The line at the bottom of the page that says how an action went.

import { h } from "./dom.js";

const NOTICE_MS = 4_000;
let noticeTimer;

function notify(...content) {
  clearTimeout(noticeTimer);
  document.getElementById("notice").replaceChildren(...content);
}

export function announce(text) {
  notify(text);
  noticeTimer = setTimeout(notify, NOTICE_MS);
}

/** Bad news stays until it has been dismissed, or other news takes its place. */
export function complain(text) {
  notify(text, h("button.small", { type: "button", onclick: () => notify() }, "Dismiss"));
}

/** Work that needs no dialog: says `doing` meanwhile, and then how it went. */
export async function perform(doing, success, work, done) {
  notify(`${doing}…`);
  try {
    await work();
    announce(success);
  } catch (error) {
    complain(`${doing} failed. ${error.message}`);
  }
  done();
}
