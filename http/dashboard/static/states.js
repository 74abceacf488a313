// Every state has a word and a shape as well as a colour.

import { h } from "./dom.js";

export const TROUBLE = ["failed", "expired", "overdue", "missed"];

// The tone, which gives the shape and colour, and what the state means.
const STATES = {
  failed: ["bad", "The job reported a failure."],
  expired: ["bad", "The job has been silent for too long."],
  overdue: ["bad", "The run is taking too long."],
  missed: ["bad", "The job did not run on schedule."],
  running: ["busy", "A run is open."],
  idle: ["good", "The last run has ended."],
  new: ["blank", "No signal has come yet."],
  paused: ["paused", "Signals are recorded, and no alert is sent."],
  ready: ["good", "Working normally."],
  reconciling: ["busy", "The listener is rebuilding its state."],
  reset_required: ["bad", "Events were lost; the listener must reset and reconcile."],
  unavailable: ["bad", "The event log cannot be reached."],
  catching_up: ["busy", "A summary of what is in trouble is due."],
  failing: ["bad", "The last attempt failed."],
  not_tried_yet: ["blank", "Nothing has been sent to it since the server started."],
  falling_behind: ["bad", "It is more than half way to losing events."],
  forbidden: ["bad", "Its grant is gone, so it gets no events."],
  in_force: ["paused", "Alerts are waiting."],
  planned: ["blank", "It has not begun."],
  leader: ["good"],
  standby: ["good"],
  cannot_lead: ["bad"],
  silent: ["bad"],
  trouble: ["bad"],
  success: ["good"],
  failure: ["bad"],
};

export const toneOf = (state) => STATES[state]?.[0] ?? "blank";
export const meaningOf = (state) => STATES[state]?.[1];
export const shape = (tone) => h(`span.shape.${tone}`, { "aria-hidden": "true" });

export function pill(state) {
  const tone = toneOf(state);
  return h(`span.pill.${tone}`, { title: meaningOf(state) }, shape(tone), state.replaceAll("_", " "));
}
