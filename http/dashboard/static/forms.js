// Fields, and the form that sends them.

import { h } from "./dom.js";
import { complain } from "./notices.js";
import { inFormsWords } from "./refusals.js";

export function field(label, name, hint, attributes = {}) {
  return labelled("input", label, name, hint, attributes);
}

export function textArea(label, name, hint, text, attributes = {}) {
  return labelled("textarea", label, name, hint, { rows: 2, ...attributes }, text);
}

/** `options` are labels by value. */
export function menu(label, name, hint, options, chosen) {
  return labelled("select", label, name, hint, {}, menuOptions(Object.entries(options), chosen));
}

/** `pairs` are [value, label]. */
export function menuOptions(pairs, chosen) {
  return pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
}

function labelled(tag, label, name, hint, attributes, content) {
  return h("div.field", {},
    h("label", { for: `field-${name}` }, label),
    h(tag, {
      id: `field-${name}`, name, "aria-describedby": `hint-${name}`,
      autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes,
    }, content),
    h("small", { id: `hint-${name}` }, hint));
}

export function choice(type, name, value, label, checked) {
  return h("label.choice", {}, h("input", { type, name, value, checked }), label);
}

/** Radio buttons; `options` are labels by value. */
export function choices(legend, name, options, chosen, ...more) {
  const radio = ([value, label]) => choice("radio", name, value, label, value === chosen);
  return h("fieldset.choices", {}, h("legend", {}, legend), Object.entries(options).map(radio), more);
}

/** Fields that apply only while the radio buttons `name` have one of these values. */
export function only(name, values, ...fields) {
  return h("fieldset.only", { "data-name": name, "data-values": values }, fields);
}

// Disabled fields are hidden, and are left out of the form's values.
function showWhatApplies(form) {
  for (const group of form.querySelectorAll(".only[data-name]")) {
    const { name, values } = group.dataset;
    group.disabled = !values.split(" ").includes(form.elements[name].value);
  }
}

/** A form that submits once at a time, and shows the message of whatever `submit` throws. */
export function form(content, buttons, submit) {
  const problem = h("p.problem", { role: "alert" });
  const progress = h("span.progress.quiet", { role: "status" });
  const actions = h("div.actions", {}, progress, buttons);
  const element = h("form", { onsubmit }, content, problem, actions);

  function setBusy(busy) {
    element.classList.toggle("working", busy);
    progress.textContent = busy ? "Waiting for the server…" : "";
    for (const each of actions.querySelectorAll("button")) each.ariaDisabled = String(busy);
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy(element)) return;
    problem.textContent = "";
    element.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
    // The browser lets a required field through if it holds a space.
    const blank = [...element.querySelectorAll(":required:enabled")].find((it) => !it.value.trim());
    if (blank) {
      blank.value = "";
      element.reportValidity();
      return;
    }
    setBusy(true);
    try {
      await submit(new FormData(element));
    } catch (error) {
      const { text, culprit } = inFormsWords(error, element);
      problem.textContent = text;
      if (culprit) pointOut(culprit);
      problem.scrollIntoView({ block: "nearest" });
      if (!element.isConnected) complain(text);
    }
    setBusy(false);
  }

  element.addEventListener("input", () => showWhatApplies(element));
  element.addEventListener("invalid", ({ target }) => unfoldAround(target), true);
  showWhatApplies(element);
  return element;
}

export const isBusy = (form) => form.classList.contains("working");
const unfoldAround = (control) => control.closest("details")?.setAttribute("open", "");

function pointOut(control) {
  control.ariaInvalid = "true";
  unfoldAround(control);
  control.focus();
}
