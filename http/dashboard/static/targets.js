// How an alert target is doing, as far as anything has shown it.

import { call } from "./api.js";
import { session } from "./session.js";
import { pill } from "./states.js";
import { addTarget, testTarget } from "./target-form.js";
import { button } from "./widgets.js";

export const loadTargets = (signal) => call("GET", "/v1/alerts", { signal });

/** Whether a test has failed, with nothing delivered since. */
function failedItsTest({ last_test_error: error, last_test_at: tested, last_sent_at: sent }) {
  return Boolean(error) && !(sent > tested);
}

export function healthOf(target) {
  if (target.health === "failing" || failedItsTest(target)) return "failing";
  return target.last_sent_at || target.last_test_at ? target.health : "not_tried_yet";
}

export const isFailing = (target) => healthOf(target) === "failing";
export const healthPill = (target) => pill(healthOf(target));

export function addButton(done, style = "primary") {
  return session.may("admin") && button("Add a target", () => addTarget(done), style);
}

export function testButton(target, done) {
  const name = { "aria-label": `Send a test to ${target.name}` };
  return session.may("admin") && button("Send a test", () => testTarget(target, done), "small", name);
}
