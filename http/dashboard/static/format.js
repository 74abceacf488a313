// Numbers, durations, times and rules in words.

import { now } from "./api.js";
import { h } from "./dom.js";

const UNITS = [["d", 86_400], ["h", 3_600], ["m", 60], ["s", 1]];
const NUMBER = new Intl.NumberFormat("en");
const MOMENT = new Intl.DateTimeFormat(undefined,
  { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const CLOCK = {
  weekday: "short", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit",
  hourCycle: "h23",
};
const HALF_A_YEAR_MS = 182 * 86_400_000;

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const number = (value) => NUMBER.format(value);
export const moment = (time) => MOMENT.format(new Date(time));
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The values must be sorted. */
export function median(values) {
  const middle = (values.length - 1) / 2;
  return (values[Math.floor(middle)] + values[Math.ceil(middle)]) / 2;
}

/** Rounded down, so that only no trouble at all gives 100%. */
export const percent = (share) => `${Math.floor(share * 10_000 + 1e-9) / 100}%`;

/** "Tue, Jan 5, 02:30 Europe/Oslo". The year and the seconds are there if they matter. */
export function clockTime(time, zone = OWN_ZONE) {
  const date = new Date(time);
  const year = Math.abs(date - now()) > HALF_A_YEAR_MS ? "numeric" : undefined;
  const second = date.getSeconds() ? "2-digit" : undefined;
  try {
    return `${date.toLocaleString(undefined, { ...CLOCK, year, second, timeZone: zone })} ${zone}`;
  } catch {
    return clockTime(time, "UTC"); // the server knows zones that the browser does not
  }
}

/** The clock time in a schedule's zone, how far off it is, and the reader's time if that differs. */
export function slotTime(time, zone) {
  const [there, here] = [clockTime(time, zone ?? OWN_ZONE), clockTime(time)];
  const withoutZone = (text) => text.slice(0, text.lastIndexOf(" "));
  const local = withoutZone(there) !== withoutZone(here) && `; ${withoutZone(here)} here`;
  return [there, " ", h("span.aside.quiet", {}, "(", relative(time), local, ")")];
}

export function counted(count, one, many = `${one}s`) {
  return `${number(count)} ${count === 1 ? one : many}`;
}

/** In the two largest units: "1h 12m". */
export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))}s`;
  const at = UNITS.findIndex(([, size]) => seconds >= size);
  const [[unit, size], [lesser, lesserSize] = []] = UNITS.slice(at);
  const rest = Math.floor((seconds % size) / lesserSize);
  return `${Math.floor(seconds / size)}${unit}${rest ? ` ${rest}${lesser}` : ""}`;
}

/** For a form's field: text that the API reads as exactly these seconds. */
export function exactDuration(seconds) {
  if (seconds == null) return "";
  const [unit, size] = UNITS.find(([, each]) => seconds % each === 0) ?? ["s", 1];
  return `${seconds / size}${unit}`;
}

/** "5m ago" or "in 2h", with the full time as its tooltip. */
export function relative(time, otherwise = "never") {
  if (!time) return h("span.quiet", {}, otherwise);
  const seconds = Math.round((now() - Date.parse(time)) / 1000);
  const span = duration(Math.abs(seconds)).replace(/(?<=m) .*/, "");
  const text = seconds === 0 ? "just now" : seconds > 0 ? `${span} ago` : `in ${span}`;
  return h("time", { datetime: time, title: moment(time) }, text);
}

export const hasSchedule = (watch) => Boolean(watch.cron || watch.every || watch.oncalendar);

/** How long a run may go without a signal, or null. A schedule with no other limit uses its grace. */
export function longestSilence(watch) {
  return watch.expire ?? (hasSchedule(watch) && !watch.retire ? watch.grace : null);
}

export function expectation(watch) {
  if (hasSchedule(watch)) return watch.schedule;
  if (!watch.expire) return `Runs under ${duration(watch.retire)}`;
  return `A beat within ${duration(watch.expire)}${watch.on_demand ? " while running" : ""}`;
}

export function outcome(run) {
  if (run.outcome === "success") return "succeeded";
  if (run.too_short) return `ended too soon, after ${duration(run.duration)}`;
  return run.exit_code === null ? "failed" : `failed with exit code ${run.exit_code}`;
}

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const joined = (parts, by = ", ") => parts.flatMap((it, at) => (at ? [by, it] : [it]));
