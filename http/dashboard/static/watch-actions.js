// What can be done to a watch besides editing it. `done` is called once the server has answered.

import { backToList } from "./address.js";
import { call, findWatch, Refusal, urlOf, watchPath } from "./api.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { choice, field } from "./forms.js";
import { announce, perform } from "./notices.js";

/** The watch as it is now. Since it was shown it may have been renamed, and its name reused. */
export async function present({ id }) {
  const watch = await findWatch(id);
  if (!watch) throw new Refusal(404, "This watch is gone: somebody has deleted it.");
  return watch;
}

async function act(method, watch, more, body) {
  return call(method, watchPath((await present(watch)).name) + more, { body });
}

export function pauseWatch(watch, done) {
  pause(`Pause ${watch.name}`, (body) => act("POST", watch, "/pause", body), done);
}

export function pauseTagged(tag, count, done) {
  const title = `Pause ${counted(count, "watch", "watches")} tagged ${tag}`;
  pause(title, (body) => call("POST", "/v1/batch/pause", { body: { ...body, tag } }), done);
}

function pause(title, send, done) {
  const hint = "Such as 30m, 2h or 7d. Leave it empty to pause until resumed.";
  const content = [
    h("p", {}, "No alarm goes off during a pause. To hold back only the alerts, use a silence."),
    field("Pause for", "duration", hint, { value: "1h" }),
    choice("checkbox", "until_signal", "on", "Resume at the next signal"),
  ];
  dialog(title, content, "Pause", async (values) => {
    const duration = values.get("duration").trim() || undefined;
    await send({ duration, until_signal: values.has("until_signal") });
    announce("Paused.");
    done();
  });
}

export function resumeWatch(watch, done) {
  perform("Resuming", "Resumed.", () => act("POST", watch, "/resume"), done);
}

export function resumeTagged(tag, done) {
  perform("Resuming", "Resumed.", () => call("POST", "/v1/batch/resume", { body: { tag } }), done);
}

export function acknowledge(watch, done) {
  const content = [
    h("p", {}, "Others see that you have it, and reminders stop until its trouble changes."),
    field("Note", "note", "Optional.", { maxlength: 500 }),
  ];
  dialog(`Acknowledge ${watch.name}`, content, "Acknowledge", async (values) => {
    await act("POST", watch, "/acknowledge", { note: values.get("note") });
    announce("Acknowledged.");
    done();
  });
}

export function unacknowledge(watch, done) {
  perform("Taking it back", "Taken back.", () => act("DELETE", watch, "/acknowledge"), done);
}

/** Sends a failure just as the job would, so that every step up to the alert is tested. */
export function failOnPurpose(watch, done) {
  const warning = h("p", {},
    `This reports a failure, and a real alert goes to ${watch.alerting.targets.join(", ")}.`,
    " The watch recovers at the job's first success.");
  dialog("Try the alert", warning, "Report a failure", async () => {
    const request = { method: "DELETE", body: "A test from the dashboard." };
    const reply = await fetch(urlOf(`/${(await present(watch)).key}?exit=1`), request);
    if (!reply.ok) throw new Error(`The server refused the signal (status ${reply.status}).`);
    announce("Reported. The alert is on its way.");
    done();
  });
}

export function deleteWatch(watch) {
  const warning = h("p", {}, "Its history is lost, and nothing will notice if the job stops.");
  const page = location.hash;
  dialog(`Delete ${watch.name}?`, warning, "Delete", async () => {
    const { name, etag } = await present(watch);
    await call("DELETE", watchPath(name), { headers: { "If-Match": etag } });
    announce(`Deleted ${name}.`);
    if (location.hash === page) backToList();
  }, "danger");
}
