// Pausing, resuming and deleting. `done` is called once the server has agreed.

import { linkTo } from "./address.js";
import { call, watchPath } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { announce, dialog, field } from "./widgets.js";

export function pauseWatch(name, done) {
  pause(`Pause ${name}`, `${watchPath(name)}/pause`, {}, done);
}

export function pauseTagged(tag, count, done) {
  const title = `Pause ${counted(count, "watch", "watches")} tagged ${tag}`;
  pause(title, "/v1/batch/pause", { tag }, done);
}

export const resumeWatch = (name, done) => resume(`${watchPath(name)}/resume`, undefined, done);
export const resumeTagged = (tag, done) => resume("/v1/batch/resume", { tag }, done);

export function deleteWatch(name) {
  const warning = h("p", {}, "Its history is lost, and nothing will notice if the job stops.");
  dialog(`Delete ${name}?`, warning, "Delete", async () => {
    await call("DELETE", watchPath(name));
    announce(`Deleted ${name}.`);
    location.replace(linkTo("watches"));
  }, "danger");
}

function pause(title, path, body, done) {
  const hint = "Such as 30m, 2h or 7d. Leave it empty to pause until resumed.";
  dialog(title, field("Pause for", "duration", hint, { value: "1h" }), "Pause", async (values) => {
    const duration = values.get("duration").trim() || undefined;
    await call("POST", path, { body: { ...body, duration } });
    announce("Paused.");
    done();
  });
}

async function resume(path, body, done) {
  try {
    await call("POST", path, { body });
    announce("Resumed.");
  } catch (error) {
    announce(`Not resumed. ${error.message}`);
  }
  done();
}
