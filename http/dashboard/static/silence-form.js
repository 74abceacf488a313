// Making a silence, and ending one.

import { call } from "./api.js";
import { confirmDeletion, dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { OWN_ZONE } from "./format.js";
import { choices, field, only } from "./forms.js";
import { announce } from "./notices.js";
import { cronField, previewSchedule, zoneField } from "./schedule-fields.js";
import { suggestTags, suggestWatches } from "./suggestions.js";
import { present } from "./watch-actions.js";
import { button } from "./widgets.js";

const SUBJECTS = { watch: "One watch", tag: "All watches with a tag" };
const TIMES = { now: "From now", later: "Between two times", repeating: "On a schedule" };

/** `watch` is null if the form is to ask what to silence. */
export function newSilence(watch, done) {
  const required = { required: true };
  const time = { type: "datetime-local", required: true };
  const preview = h("div.preview", { role: "status" });
  const content = [
    h("p", {}, "Alerts wait. What is still in trouble when the silence ends is alerted then."),
    !watch && [
      choices("Silence", "subject", SUBJECTS, "watch"),
      only("subject", "watch", suggestWatches(field("Watch", "watch", "Its name.", required))),
      only("subject", "tag", suggestTags(field("Tag", "tag", "", required))),
    ],
    choices("When", "when", TIMES, "now"),
    h("div.fields", {},
      only("when", "repeating",
        cronField("When it begins, such as 0 2 * * sun."), zoneField(""), preview),
      only("when", "now repeating",
        field("Silence for", "duration", "Such as 30m, 2h or 7d.", { value: "1h", ...required })),
      only("when", "later",
        field("Start", "from", `In ${OWN_ZONE}.`, time), field("End", "until", `In ${OWN_ZONE}.`, time))),
    field("Reason", "reason", "For whoever wonders why it is quiet.", { maxlength: 500, ...required }),
  ];
  // So that trying again after a lost answer makes no second silence.
  const attempt = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };

  const title = watch ? `Silence ${watch.name}` : "New silence";
  const box = dialog(title, content, "Silence", async (values) => {
    const text = (name) => values.get(name)?.trim();
    const body = Object.fromEntries(
      ["watch", "tag", "duration", "cron", "timezone", "reason"].map((it) => [it, text(it)]));
    if (watch) body.watch = (await present(watch)).name;
    if (values.has("from")) {
      [body.from, body.until] = [new Date(text("from")), new Date(text("until"))];
      if (body.until <= body.from) throw new Error("The end must be later than the start.");
    }
    await call("POST", "/v1/silences", { body, headers: attempt });
    announce("Silenced.");
    done();
  });
  const form = box.querySelector("form");
  previewSchedule(form, preview);
  if (watch) form.elements.reason.focus();
}

export function endButton(silence, done) {
  const subject = silence.tag ? `the tag ${silence.tag}` : silence.watch ?? "a deleted watch";
  const end = () => confirmDeletion({
    question: `End the silence of ${subject}?`,
    warning: ["What is in trouble is alerted at once.", silence.cron && " Its later windows go too."],
    verb: "End silence",
    path: `/v1/silences/${silence.id}`,
    success: "Ended.",
  }, done);
  return button("End…", end, "small", { "aria-label": `End the silence of ${subject}` });
}
