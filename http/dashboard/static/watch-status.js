// What whoever is on call needs first: what was expected, what came, and who knows of it.

import { linkTo } from "./address.js";
import { now } from "./api.js";
import { h } from "./dom.js";
import {
  capital, clockTime, duration, expectation, hasSchedule, joined, longestSilence, outcome, relative,
  slotTime,
} from "./format.js";
import { output } from "./output.js";
import { session } from "./session.js";
import { endButton } from "./silence-form.js";
import { meaningOf, toneOf } from "./states.js";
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
  const isLate = Date.parse(watch.next_slot) < now();
  return h("section.status.card", { "data-tone": toneOf(watch.state) },
    h("h2", {}, headline(watch)),
    handling(watch, refresh),
    watch.description && h("p.description", { tabindex: 0 }, watch.description),
    h("div.pair", {},
      failure && h("div.latest", {},
        h("h3", {}, "The latest failure, ", relative(failure.ended_at),
          watch.state !== "failed" && `: ${outcome(failure)}`),
        output(failure)),
      facts({
        Expected: expected(watch),
        [`${capital(watch.state)} since`]: slotTime(watch.since),
        "Last signal": [relative(watch.last_signal), origin(watch.origin)],
        "Last success": relative(watch.last_success),
        [isLate ? "Was due" : "Next slot"]:
          watch.next_slot && slotTime(watch.next_slot, watch.timezone),
        Deadline: watch.next_deadline && slotTime(watch.next_deadline, watch.timezone),
        Resumes: watch.state === "paused" && resumes(watch),
        Tolerated: watch.tolerated > 0 && `${watch.tolerated} of ${watch.tolerate} in a row`,
        "Alerts go to": audience(watch, targets, refresh),
      })));
}

/** Who has it in hand, and why its alerts wait. */
function handling(watch, refresh) {
  const { acknowledged, silences, waiting_on: parents } = watch.alerting;
  const mayChange = session.may("watch");
  const line = (verb, ...rest) => h("p.handling", { "data-key": verb }, h("b", {}, verb), " ", rest);
  return [
    acknowledged && line("Acknowledged",
      remark(acknowledged.by, acknowledged.at, acknowledged.note), " ",
      mayChange && button("Take back", () => unacknowledge(watch, refresh), "small")),
    silences.map((it) => line("Silenced",
      it.closes_at && `until ${clockTime(it.closes_at)}, `, it.tag && `with all tagged ${it.tag}, `,
      remark(it.author, it.created_at, it.reason), " ", mayChange && endButton(it, refresh))),
    parents.length > 0 && line("Alerts wait", "for ", joined(parents.map(watchLink))),
  ];
}

function headline(watch) {
  const { state, last_failure: failure } = watch;
  const run = watch.open_runs.find((it) => it.state === state);
  const since = (time) => duration(Math.max(0, now() - Date.parse(time)) / 1000);
  if (state === "failed" && failure) return `The job ${outcome(failure)}.`;
  if (state === "idle" && watch.runs[0]) return `The last run ${outcome(watch.runs[0])}.`;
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
  const silence = scheduled && longestSilence(watch);
  const limits = [
    scheduled && `starts within ${duration(grace)}`,
    retire && (scheduled || expire) && `runs under ${duration(retire)}`,
    shortest && `runs at least ${duration(shortest)}`,
    silence && `signals at least every ${duration(silence)} while it runs`,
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
    unknown.length > 0 && h("p.unknown", {}, `It names “${unknown.join("”, “")}”, but there is no such target.`),
    mayTry && button("Try the alert…", () => failOnPurpose(watch, refresh), "small"),
  ];
}
