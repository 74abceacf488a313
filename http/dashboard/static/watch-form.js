// The form that creates or changes a watch. It sends only what was changed in it, and never
// overwrites somebody else's change without having shown it.

import { linkToWatch } from "./address.js";
import { call, watchPath } from "./api.js";
import { dialog } from "./dialogs.js";
import { h, render } from "./dom.js";
import { exactDuration } from "./format.js";
import { announce, complain } from "./notices.js";
import { previewSchedule, SCHEDULE } from "./schedule-fields.js";
import { requestLine } from "./shell.js";
import { loadTargets } from "./targets.js";
import { present } from "./watch-actions.js";
import { DURATIONS, LABELS, rulesIn, section, watchFields } from "./watch-fields.js";
import { copyable } from "./widgets.js";

const MOST_ATTEMPTS = 3;

const differ = (a, b) => JSON.stringify(a) !== JSON.stringify(b);
const kept = (object, keeps) => Object.fromEntries(Object.entries(object).filter(keeps));

/** `watch` is null for a new one. */
export async function editWatch(watch, done) {
  let targets;
  try {
    ({ targets } = await loadTargets());
  } catch (error) {
    return complain(error.message);
  }
  if (document.querySelector("dialog")) return; // a double click

  const [preview, command] = [h("div.preview", { role: "status" }), h("div", {})];
  const content = [watchFields(watch, targets, preview), section("The same with curl", command)];
  const title = watch ? `Edit ${watch.name}` : "New watch";
  const form = dialog(title, content, watch ? "Save" : "Create", submit).querySelector("form");
  previewSchedule(form, preview);
  const untouched = rulesIn(new FormData(form), watch);
  let seen = watch; // the watch as this editor last saw it

  function request(values) {
    const rules = rulesIn(values, watch);
    if (!watch) return kept(rules, ([rule, value]) => rule !== "name" && value !== null);
    const isChanged = (rule) => differ(rules[rule], untouched[rule]);
    // A schedule is sent whole, so that two editors' halves are never mixed.
    const changes = kept(rules,
      ([rule]) => (SCHEDULE.includes(rule) ? SCHEDULE.some(isChanged) : isChanged(rule)));
    return values.has("key") ? { ...changes, key: null } : changes;
  }

  async function submit(values) {
    const { name, ...rules } = rulesIn(values, watch);
    if (/^\.{0,2}$|\//.test(name ?? "")) throw new Error("A name needs more than dots, and has no /.");
    if (values.get("kind") === "service" && !rules.expire && !rules.retire) {
      throw new Error(`With no schedule, give “${LABELS.expire}” or “${LABELS.retire}”.`);
    }
    if (watch) {
      await save(request(values));
      announce("Saved.");
      done();
    } else {
      location.hash = linkToWatch(await create(name, request(values)));
      announce("Created. Now have the job signal it.");
    }
  }

  async function save(changes, attempt = 1) {
    const latest = await present(watch);
    const clashes = Object.keys(changes).filter((rule) => differ(latest[rule], seen[rule]));
    if (clashes.length) {
      seen = { ...seen, ...kept(latest, ([rule]) => clashes.includes(rule)) };
      throw new Error(conflict(latest, clashes));
    }
    const conditional = { body: changes, headers: { "If-Match": latest.etag } };
    try {
      await call("PATCH", watchPath(latest.name), conditional);
    } catch (error) {
      const lostRace = ["watch_changed", "watch_not_found"].includes(error.code);
      if (!lostRace || attempt === MOST_ATTEMPTS) throw error;
      await save(changes, attempt + 1);
    }
  }

  function showCommand() {
    const values = new FormData(form);
    const name = watch?.name ?? (values.get("name").trim() || "NAME");
    render(command, copyable("Request", requestLine(watch ? "PATCH" : "PUT", name, request(values))));
  }
  form.addEventListener("input", showCommand);
  showCommand();
}

async function create(name, rules) {
  try {
    return await call("PUT", watchPath(name), { body: rules, headers: { "If-None-Match": "*" } });
  } catch (error) {
    throw error.code === "watch_exists" ? new Error(`A watch named ${name} exists.`) : error;
  }
}

function conflict(latest, rules) {
  const theirs = rules.map((rule) => {
    if (rule === "key") return "the key has been replaced";
    const value = DURATIONS.includes(rule) ? exactDuration(latest[rule]) : latest[rule];
    const unset = rule === "alerts" && !value ? "all targets" : "empty";
    return `“${LABELS[rule]}” is now ${[value ?? []].flat().join(", ") || unset}`;
  });
  return `Somebody else has changed this watch: ${theirs.join("; ")}. Nothing was saved.`
    + " Save again to put yours in its place.";
}
