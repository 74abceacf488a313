// The form that creates or changes a watch.

import { linkTo } from "./address.js";
import { call, findWatch, watchPath } from "./api.js";
import { h, render } from "./dom.js";
import { exactDuration } from "./format.js";
import { putLine } from "./shell.js";
import { announce, choice, copyable, dialog, field, only } from "./widgets.js";

const KINDS = { cron: "On a cron schedule", every: "At an interval", service: "With no schedule" };
const TEXT_RULES = ["cron", "timezone", "every", "grace", "expire", "retire", "remind"];

/** `watch` is null for a new one. */
export async function editWatch(watch, done) {
  let targets;
  try {
    ({ targets } = await call("GET", "/v1/alerts"));
  } catch (error) {
    return announce(error.message);
  }
  if (document.querySelector("dialog")) return; // a double click

  const command = h("div", {});
  const content = [
    !watch && field("Name", "name", "", { required: true, maxlength: 200 }),
    ruleFields(watch),
    alertFields(watch?.alerts, targets),
    h("details", {}, h("summary", {}, "The same with curl"), command),
  ];
  const nameIn = (values) => watch?.name ?? values.get("name").trim();

  async function save(values) {
    const name = nameIn(values);
    if (/^\.{0,2}$|\//.test(name)) throw new Error("A name needs more than dots, and has no /.");
    // PUT would replace the other watch's rules without a word.
    if (!watch && (await findWatch(name))) throw new Error(`A watch named ${name} exists.`);
    await call("PUT", watchPath(name), { body: rulesIn(values, watch) });
    announce(watch ? "Saved." : "Created. Now have the job signal it.");
    if (watch) done();
    else location.hash = linkTo("watch", { name });
  }

  const title = watch ? `Edit ${watch.name}` : "New watch";
  const form = dialog(title, content, watch ? "Save" : "Create", save).querySelector("form");
  form.oninput = () => {
    showWhatApplies(form);
    // The zone is filled in with the browser's, which must not contradict the expression's own.
    form.elements.timezone.disabled = /^\s*(CRON_)?TZ\s*=/i.test(form.elements.cron.value);
    const values = new FormData(form);
    render(command, copyable("Request", putLine(nameIn(values) || "NAME", rulesIn(values, watch))));
  };
  form.oninput();
}

function ruleFields(watch) {
  const kind = !watch || watch.cron ? "cron" : watch.every ? "every" : "service";
  const zone = watch?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zones = Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }));
  const span = (label, name, hint, more) =>
    field(label, name, hint, { value: exactDuration(watch?.[name]), ...more });
  return [
    h("fieldset.choices", {}, h("legend", {}, "The job runs"),
      Object.entries(KINDS).map(([it, label]) => choice("radio", "kind", it, label, it === kind))),
    h("div.fields", {},
      only("kind", "cron",
        field("Cron expression", "cron", "Such as 30 2 * * * or @daily.",
          { value: watch?.cron, required: true }),
        field("Time zone", "timezone", "That of the machine that runs the job.",
          { value: zone, list: "zones" })),
      only("kind", "every", span("Every", "every", "Such as 15m, 1h 30m or 7d.", { required: true })),
      only("kind", "cron every",
        span("Grace", "grace", "How late it may start, or how long go silent.", { placeholder: "5m" })),
      span("Longest run", "retire", "Such as 1h. On a schedule, until the next is due."),
      span("Longest silence", "expire", "Between heartbeats, such as 90s."),
      span("Remind every", "remind", "Repeats the alert while trouble lasts."),
      field("Tags", "tags", "Separated by spaces.", { value: watch?.tags.join(" ") })),
    only("kind", "service",
      choice("checkbox", "on_demand", "on", "Silence counts only during a run", watch?.on_demand)),
    h("datalist", { id: "zones" }, zones),
  ];
}

function alertFields(named, targets) {
  const names = new Set([...targets.map((target) => target.name), ...(named ?? [])]);
  return h("fieldset.choices", {}, h("legend", {}, "Alerts go to"),
    choice("radio", "audience", "all", "All targets", !named),
    choice("radio", "audience", "some", names.size ? "Only those ticked" : "None", Boolean(named)),
    only("audience", "some",
      [...names].map((name) => choice("checkbox", "alerts", name, name, named?.includes(name)))),
    !targets.length && h("small", {}, "There are no targets yet; the Alerts page says how to add one."));
}


// Disabled fields are hidden, and are left out of the form's values.
function showWhatApplies(form) {
  for (const group of form.querySelectorAll(".only")) {
    const { name, values } = group.dataset;
    group.disabled = !values.split(" ").includes(form.elements[name].value);
  }
}

function rulesIn(values, watch) {
  const texts = TEXT_RULES.map((name) => [name, values.get(name)?.trim()]);
  const rules = Object.fromEntries(texts.filter(([, text]) => text));
  // People also put commas between tags; but a tag made through the API may contain one.
  const tags = values.get("tags").split(" ")
    .flatMap((word) => (watch?.tags.includes(word) ? word : word.split(/[,\s]/)))
    .filter(Boolean);
  if (tags.length) rules.tags = tags;
  if (values.has("on_demand")) rules.on_demand = true;
  if (values.get("audience") === "some") rules.alerts = values.getAll("alerts");
  return rules;
}
