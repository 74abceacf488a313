// What whoever is on call needs first: what was expected, what came, and who knows of it.

import { linkTo } from "./address.js";
import { now } from "./api.js";
import { h } from "./dom.js";
import {
  capital, clockTime, duration, expectation, hasSchedule, joined, outcome, relative, slotTime,
} from "./format.js";
import { output } from "./output.js";
import { session } from "./session.js";
import { endButton } from "./silence-form.js";
import { meaningOf, toneOf, TROUBLE } from "./states.js";
import { healthPill } from "./targets.js";
import { failOnPurpose, unacknowledge } from "./watch-actions.js";
import { button, facts } from "./widgets.js";

export const watchLink = (name) => h("a", { href: linkTo("watch", { name }) }, name);

/** The latest failure, unless a success has put an end to it. */
export function standingFailure({ state, last_failure: failure, last_success: success }) {
  return failure && (state === "failed" || !(success > failure.ended_at)) ? failure : null;
}

export function statusCard(watch, targets, refresh) {
  const failure = standingFailure(watch);
  const { acknowledged, silences, waiting_on: parents } = watch.alerting;
  const mayChange = session.may("watch");
  const when = (time) => time && slotTime(time);
  return h("section.status.card", { "data-tone": toneOf(watch.state) },
    h("h2", {}, headline(watch)),
    watch.description && h("p.description", {}, watch.description),
    h("div.pair", {},
      facts({
        Expected: expected(watch),
        [TROUBLE.includes(watch.state) ? "In trouble since" : "Since"]: when(watch.since),
        "Last signal": [relative(watch.last_signal), origin(watch.origin)],
        "Last success": relative(watch.last_success),
        [Date.parse(watch.next_slot) < now() ? "Was due" : "Next slot"]:
          watch.next_slot && slotTime(watch.next_slot, watch.timezone),
        Deadline: watch.next_deadline && slotTime(watch.next_deadline, watch.timezone),
        Resumes: watch.state === "paused" && resumes(watch),
        Tolerated: watch.tolerated > 0 && `${watch.tolerated} of ${watch.tolerate} in a row`,
      }),
      facts({
        "Alerts go to": audience(watch, targets, refresh),
        Acknowledged: acknowledged && h("p", {},
          remark(acknowledged.by, acknowledged.at, acknowledged.note), " ",
          mayChange && button("Take back", () => unacknowledge(watch, refresh), "small")),
        Silenced: silences.length > 0 && silences.map((it) => h("p", { "data-key": it.id },
          remark(it.author, it.created_at, it.reason),
          it.closes_at && h("span.quiet", {}, ` Until ${clockTime(it.closes_at)}.`), " ",
          mayChange && endButton(it, refresh))),
        "Alerts wait for": parents.length > 0 && joined(parents.map(watchLink)),
      })),
    failure && h("div.latest", {},
      h("h3", {}, `Latest failure: ${outcome(failure)}, `, relative(failure.ended_at)),
      output(failure)));
}

function headline(watch) {
  const { state, last_failure: failure } = watch;
  const run = watch.open_runs.find((it) => it.state === state);
  const since = (time) => duration(Math.max(0, now() - Date.parse(time)) / 1000);
  if (state === "failed" && failure) return `The job ${outcome(failure)}.`;
  if (state === "missed") return `No run began within ${duration(watch.grace)} of its time.`;
  if (state === "expired") {
    const heard = run?.last_signal ?? watch.last_signal ?? watch.created_at;
    return `No signal has come for ${since(heard)}.`;
  }
  if (state === "overdue" && run) {
    return `A run has gone on for ${since(run.started_at)}, and was last heard ${since(run.last_signal)} ago.`;
  }
  return meaningOf(state);
}

function expected(watch) {
  const { grace, retire, expire, min_duration: shortest } = watch;
  const scheduled = hasSchedule(watch);
  const silence = scheduled && (expire ?? (retire ? null : grace));
  const limits = [
    scheduled && `starts within ${duration(grace)}`,
    retire && (scheduled || expire) && `runs under ${duration(retire)}`,
    shortest && `runs at least ${duration(shortest)}`,
    silence && `a run is never silent for ${duration(silence)}`,
  ].filter(Boolean);
  return [expectation(watch), limits.length > 0 && h("div.quiet", {}, capital(limits.join("; ")))];
}

function origin(from) {
  return from && h("span.quiet", {}, ` from ${from.address}`, from.user_agent && ` (${from.user_agent})`);
}

function resumes({ paused_until: until, paused_until_signal: atSignal }) {
  if (!until) return atSignal ? "at the next signal" : "when somebody resumes it";
  return [slotTime(until), atSignal && ", or at the next signal"];
}

function remark(author, time, text) {
  return ["by ", h("span.name", {}, author), " ", relative(time), text && [": ", h("q", {}, text)]];
}

/** Those who are really told, which need not be those whom the watch names. */
function audience(watch, targets, refresh) {
  const told = targets.filter(({ name }) => watch.alerting.targets.includes(name));
  const unknown = (watch.alerts ?? []).filter((name) => !targets.some((it) => it.name === name));
  const mayTry = watch.key && watch.state === "new" && !watch.tolerate && told.length > 0;
  return [
    told.map((target) => h("p.line", { "data-key": target.name },
      h("a.name", { href: linkTo("alerts") }, target.name), healthPill(target))),
    !told.length && h("p", {}, h("strong.bad", {}, "Nobody. "),
      !targets.length && h("a", { href: linkTo("alerts") }, "Add a target")),
    unknown.length > 0 && h("p.unknown", {}, `It names ${unknown.join(", ")}, but there is no such target.`),
    mayTry && button("Try the alert…", () => failOnPurpose(watch, refresh), "small"),
  ];
}
