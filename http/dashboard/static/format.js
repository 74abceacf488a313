// Numbers, durations, times and rules in words.

import { now } from "./api.js";
import { h } from "./dom.js";

const UNITS = [["d", 86_400], ["h", 3_600], ["m", 60], ["s", 1]];
const NUMBER = new Intl.NumberFormat("en");
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const number = (value) => NUMBER.format(value);
export const moment = (time) => MOMENT.format(new Date(time));
export const sum = (values) => values.reduce((total, value) => total + value, 0);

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

/** As the API reads it back, with nothing rounded away. */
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

export const hasSchedule = (watch) => Boolean(watch.cron || watch.every);

export function expectation(watch) {
  if (watch.cron) return [h("code", {}, watch.cron), " ", h("span.quiet", {}, watch.timezone)];
  if (watch.every) return `every ${duration(watch.every)}`;
  if (!watch.expire) return `runs under ${duration(watch.retire)}`;
  return `a beat within ${duration(watch.expire)}${watch.on_demand ? " while running" : ""}`;
}

export function outcome(run) {
  if (run.outcome === "success") return "succeeded";
  return run.exit_code === null ? "failed" : `failed with exit code ${run.exit_code}`;
}
