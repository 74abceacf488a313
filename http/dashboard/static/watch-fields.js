// A field for every rule of a watch, and the rules that the fields' values stand for.

import { h } from "./dom.js";
import { exactDuration } from "./format.js";
import { choice, choices, field, menu, only, textArea } from "./forms.js";
import { cronField, SCHEDULE, zoneField } from "./schedule-fields.js";
import { suggestTags } from "./suggestions.js";

export const LABELS = {
  name: "Name",
  description: "Description",
  cron: "Cron expression",
  oncalendar: "OnCalendar expressions",
  every: "Every",
  timezone: "Time zone",
  grace: "Grace",
  retire: "Longest run",
  expire: "Longest silence",
  on_demand: "Silence counts only during a run",
  tags: "Tags",
  alerts: "Alerts go to",
  remind: "Remind every",
  tolerate: "Tolerate",
  min_duration: "Shortest run",
  depends_on: "Depends on",
  from_finish: "The next slot counts from the last finish",
  wait_for_first_signal: "No alarm before the first signal",
  resume_on_signal: "A signal ends a pause",
  slug: "Slug",
  post_only: "Ignore pings that are not POST",
  failure_keywords: "Failure keywords",
  success_keywords: "Success keywords",
  start_keywords: "Start keywords",
  unmatched: "A ping with no keyword",
  use_keywords: "Keywords apply",
  key: "Replace the key. The job's present lines stop counting.",
};
export const DURATIONS = ["every", "grace", "retire", "expire", "remind", "min_duration"];
const TEXTS = [...SCHEDULE, ...DURATIONS, "name", "description", "slug"];
export const SWITCHES =
  ["on_demand", "from_finish", "wait_for_first_signal", "resume_on_signal", "post_only"];
const LISTS = ["depends_on", "failure_keywords", "success_keywords", "start_keywords"];

const KINDS = {
  cron: "On a cron schedule",
  oncalendar: "On a systemd timer",
  every: "At an interval",
  service: "With no schedule",
};
const SCHEDULED = "cron oncalendar every";
export const UNMATCHED = {
  "": "counts as sent, unless there is a success keyword",
  ignore: "is ignored", fail: "is a failure", accept: "counts as sent",
};
const USE_KEYWORDS = { "": "if there are any", true: "always", false: "never" };

/** `watch` is null for a new one. `preview` is the place for the schedule in words. */
export function watchFields(watch, targets, preview) {
  const text = (name, hint, more) => field(LABELS[name], name, hint, { value: watch?.[name], ...more });
  const span = (name, hint, more) => text(name, hint, { value: exactDuration(watch?.[name]), ...more });
  const area = (name, hint, more) =>
    textArea(LABELS[name], name, hint, [watch?.[name] ?? []].flat().join("\n"), more);
  const toggle = (name) => choice("checkbox", name, "on", LABELS[name], watch?.[name]);
  const required = { required: true };
  const kind = watch ? Object.keys(KINDS).find((it) => watch[it]) ?? "service" : "cron";

  return [
    text("name", "", { maxlength: 200, ...required }),
    choices("The job runs", "kind", KINDS, kind),
    h("div.fields", {},
      only("kind", "cron", cronField("Such as 30 2 * * * or @daily.", watch?.cron)),
      only("kind", "oncalendar", area("oncalendar", "One a line, such as Mon..Fri 04:10.", required)),
      only("kind", "cron oncalendar",
        zoneField("That of the machine that runs the job.", watch?.timezone)),
      only("kind", "every", span("every", "Such as 15m, 1h 30m or 7d.", required)),
      only("kind", SCHEDULED, preview,
        span("grace", "How late it may start, or how long go silent.", { placeholder: "5m" })),
      span("retire", "Such as 1h. On a schedule, until the next is due."),
      span("expire", "Between heartbeats, such as 90s."),
      suggestTags(text("tags", "Separated by spaces.", { value: watch?.tags.join(" ") }))),
    only("kind", "service", toggle("on_demand")),
    area("description", "For whoever gets the alert: what the job does, and what to do."),
    audience(watch?.alerts, targets),
    section("More rules",
      h("div.fields", {},
        span("remind", "Repeats the alert while trouble lasts."),
        text("tolerate", "Failures or misses in a row that alert nobody.",
          { type: "number", min: 0, max: 100, placeholder: "0", value: watch?.tolerate || null }),
        span("min_duration", "A run that succeeds sooner has failed."),
        area("depends_on", "Watches, one a line. Alerts wait while one is in trouble.")),
      only("kind", SCHEDULED, toggle("from_finish")),
      toggle("wait_for_first_signal"),
      toggle("resume_on_signal"),
      watch && choice("checkbox", "key", "on", LABELS.key)),
    section("Filters for /ping",
      h("div.fields", {},
        area("failure_keywords", "One a line. Case matters."),
        area("success_keywords", "Tried next."),
        area("start_keywords", "Tried last."),
        text("slug", "Its name in pings by the organization's ping key."),
        menu(LABELS.unmatched, "unmatched", "", UNMATCHED, watch?.unmatched),
        menu(LABELS.use_keywords, "use_keywords", "", USE_KEYWORDS, String(watch?.use_keywords))),
      toggle("post_only")),
  ];
}

export function section(title, ...content) {
  return h("details", {}, h("summary", {}, title), h("div.stack", {}, content));
}

function audience(named, targets) {
  const known = targets.map((target) => target.name);
  const box = (name) => choice("checkbox", "alerts", name,
    known.includes(name) ? name : `${name} (no such target)`, named?.includes(name));
  const names = [...new Set([...(named ?? []), ...known])];
  const all = targets.some(({ tags }) => tags.length) ? "All targets that its tags fit" : "All targets";
  const some = names.length ? "Only those ticked" : "Nobody";
  return choices(LABELS.alerts, "audience", { all, some }, named ? "some" : "all",
    only("audience", "some", names.map(box)),
    !targets.length && h("small", {}, "There is no target yet, so nobody is told. See Alerts."));
}

/** Every rule, and the name. Null stands for the default. */
export function rulesIn(values, watch) {
  const text = (name) => (values.get(name) ?? "").replaceAll("\r\n", "\n");
  // A space at a keyword's end may be meant.
  const lines = (name) => text(name).split("\n").filter((line) => line.trim())
    .map((line) => (name === "depends_on" ? line.trim() : line));
  // People also put commas between tags; but a tag made through the API may contain one.
  const tags = text("tags").split(" ")
    .flatMap((word) => (watch?.tags.includes(word) ? word : word.split(/[,\s]/)))
    .filter(Boolean);
  const orNull = (list) => (list.length ? list : null);
  return {
    ...Object.fromEntries([
      ...TEXTS.map((name) => [name, text(name).trim() || null]),
      ...SWITCHES.map((name) => [name, values.has(name) || null]),
      ...LISTS.map((name) => [name, orNull(lines(name))]),
    ]),
    tags: orNull(tags),
    alerts: text("audience") === "some" ? values.getAll("alerts") : null,
    tolerate: Number(text("tolerate")) || null,
    unmatched: text("unmatched") || null,
    use_keywords: text("use_keywords") ? text("use_keywords") === "true" : null,
  };
}
