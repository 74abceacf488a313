// Adding, changing, testing and removing an alert target. All of it takes `admin`.

import { call } from "./api.js";
import { confirmDeletion, dialog, showOnce } from "./dialogs.js";
import { h } from "./dom.js";
import { choice, field } from "./forms.js";
import { announce, perform } from "./notices.js";
import { session } from "./session.js";
import { copyable } from "./widgets.js";

const TARGETS = "/v1/admin/targets";
const URL_HINT = [
  "A webhook's address, or an Apprise URL such as ", h("code", {}, "mailtos://…"), ", ",
  h("code", {}, "slack://…"), " or ", h("code", {}, "pagerduty://…"), ". It is never shown again.",
];

/** Without an `organizationField`, the target is for the organization in view. */
export function addTarget(done, organizationField = null) {
  const name = field("Name", "name", "What watches call it, such as on-call.", { required: true });
  const content = [organizationField, name, termFields({ tags: [] })];
  dialog("Add a target", content, "Add target", async (values) => {
    const body = {
      organization: values.get("organization")?.trim() ?? session.organization.name,
      name: values.get("name").trim(),
      ...terms(values),
    };
    saved("Added", await save("POST", TARGETS, body), done);
  });
}

export function changeTarget(target, done) {
  dialog(`Change ${target.name}`, termFields(target), "Save", async (values) => {
    const body = terms(values);
    if (body.report && target.report) delete body.report; // it keeps its own schedule
    saved("Changed", await save("PUT", `${TARGETS}/${target.id}`, body), done);
  });
}

export function removeTarget({ id, name }, done) {
  confirmDeletion({
    question: `Remove ${name}?`,
    warning: "The alerts that wait for it go too. Its open incidents stay open.",
    verb: "Remove target",
    path: `${TARGETS}/${id}`,
    success: `Removed ${name}.`,
  }, done);
}

/** Says how it went, and gives that as {delivered, error} too. */
export async function testTarget({ id, name }, done) {
  let result;
  await perform(`Sending a test to ${name}`, `${name} took the test message.`, async () => {
    result = await call("POST", `${TARGETS}/${id}/test`)
      .catch(({ message }) => ({ delivered: false, error: message }));
    if (!result.delivered) throw new Error(`The reason: ${result.error}`);
  }, done);
  return result;
}

function termFields({ tags, report }) {
  return [
    field("URL", "url", URL_HINT, { required: true, inputmode: "url" }),
    field("Only for tags", "tags", "Separated by commas. Left empty, it is for every watch.",
      { value: tags.join(", ") }),
    choice("checkbox", "report", "yes", "Send it the weekly report", Boolean(report)),
  ];
}

function terms(values) {
  return {
    url: values.get("url").trim(),
    tags: values.get("tags").split(",").map((tag) => tag.trim()).filter(Boolean),
    report: values.has("report"),
  };
}

async function save(method, path, body) {
  try {
    return await call(method, path, { body });
  } catch (error) {
    // The server's message does not name the field, and the form needs that to point it out.
    if (error.code === "url_invalid") error.message = `url: ${error.message}`;
    throw error;
  }
}

function saved(verb, { name, secret, warnings }, done) {
  done();
  if (!secret && !warnings.length) return announce(`${verb} ${name}.`);
  showOnce(`${verb} ${name}`,
    warnings.map((warning) => h("p.warning", {}, `Note: ${warning}.`)),
    secret && [
      h("p", {}, "Its webhooks are signed. Give the receiver this secret, to check them with."),
      copyable("Signing secret", secret),
    ]);
}
