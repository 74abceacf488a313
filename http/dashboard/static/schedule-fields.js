// The fields of a schedule, and what the server makes of them while they are typed.

import { call } from "./api.js";
import { h, render } from "./dom.js";
import { OWN_ZONE, slotTime } from "./format.js";
import { field } from "./forms.js";
import { inFormsWords } from "./refusals.js";
import { options, whenRested } from "./suggestions.js";

export const SCHEDULE = ["cron", "oncalendar", "every", "timezone"];

export function cronField(hint, value) {
  return field("Cron expression", "cron", hint, { value, required: true });
}

/** The zone is required, since the server would take an empty one for UTC. */
export function zoneField(hint, value) {
  const zones = new Set(["UTC", ...Intl.supportedValuesOf("timeZone")]);
  return [
    field("Time zone", "timezone", hint, { value: value ?? OWN_ZONE, list: "zones", required: true }),
    h("datalist", { id: "zones" }, options([...zones])),
  ];
}

/** Keep the form's schedule in words, and its next times, in `box`. */
export function previewSchedule(form, box) {
  let asked;
  const explain = whenRested(async (signal) => {
    if (!asked) return;
    try {
      const { words, timezone, next } = await call("GET", `/v1/schedule?${asked}`, { signal });
      render(box, h("strong", {}, words), h("ol", { "aria-label": "Next times" },
        next.map((time) => h("li", {}, slotTime(time, timezone)))));
    } catch (error) {
      if (!signal.aborted) render(box, h("p.quiet", {}, inFormsWords(error, form).text));
    }
  });

  function update() {
    const { cron, timezone } = form.elements;
    // An expression with its own TZ= must not be sent with the browser's zone as well.
    timezone.disabled = cron.matches(":enabled") && /^\s*(CRON_)?TZ\s*=/i.test(cron.value);
    const values = new FormData(form);
    const given = SCHEDULE.filter((it) => values.has(it)).map((it) => [it, values.get(it).trim()]);
    const query = given.every(([, text]) => text) ? String(new URLSearchParams(given)) : "";
    if (query !== asked) explain();
    asked = query;
    if (!query) {
      const lacksZone = values.get("timezone")?.trim() === "";
      render(box, lacksZone && h("p.quiet", {}, "Give a time zone, such as UTC or Europe/Oslo."));
    }
  }

  form.addEventListener("input", update);
  update();
}
