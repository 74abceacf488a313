// The parts that several pages are made of.

import { linkTo } from "./address.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { inFormsWords } from "./refusals.js";
import { shape, toneOf } from "./states.js";

const NOTICE_MS = 4_000;
let noticeTimer;

function notify(...content) {
  clearTimeout(noticeTimer);
  document.getElementById("notice").replaceChildren(...content);
}

export function announce(text) {
  notify(text);
  noticeTimer = setTimeout(notify, NOTICE_MS);
}

/** Bad news stays until it has been dismissed, or other news takes its place. */
export function complain(text) {
  notify(text, button("Dismiss", () => notify(), "small"));
}

/** Work that needs no dialog: says `doing` meanwhile, and then how it went. */
export async function perform(doing, success, work, done) {
  notify(`${doing}…`);
  try {
    await work();
    announce(success);
  } catch (error) {
    complain(`${doing} failed. ${error.message}`);
  }
  done();
}

export function button(label, onclick, style = "plain", attributes = {}) {
  return h(`button.${style}`, { type: "button", onclick, ...attributes }, label);
}

export function heading(title, summary, ...actions) {
  return h("div.heading", {},
    h("div.titles", {}, h("h1", {}, title), h("p.summary", {}, summary)),
    h("div.actions", {}, actions));
}

export function tagLinks(tags) {
  const link = (tag) => h("a.tag", { href: linkTo("watches", { tag }) }, tag);
  return h("span.tags", {}, tags.map(link));
}

export function card(title, ...content) {
  return h("section.card", { "data-key": title }, h("h2", {}, title), content);
}

export function empty(title, ...content) {
  return h("section.empty.card", {}, h("h2", {}, title), content);
}

/** `columns` are [title, cell of an item, class]. A phone shows each row as a labelled block. */
export function table(label, columns, items, keyOf, toneOfItem = () => "blank") {
  const row = (item) => h("tr", { "data-key": keyOf(item), "data-tone": toneOfItem(item) },
    columns.map(([title, cell, style = "plain"]) =>
      h(`td.${style}`, { "data-label": title }, cell(item))));
  const titles = columns.map(([title, , style = "plain"]) =>
    h(`th.${style}`, { scope: "col" }, title));
  return h("table", { "aria-label": label },
    h("thead", {}, h("tr", {}, titles)),
    h("tbody", {}, items.map(row)));
}

/** `counts` are [state, count] pairs; the state "" stands for all. */
export function stateFilter(counts, chosen, choose) {
  const chip = ([state, count]) => button(
    [
      state && shape(toneOf(state)),
      state.replaceAll("_", " ") || "all",
      " ",
      h("b", {}, number(count)),
    ],
    () => choose(state === chosen ? "" : state),
    `chip.${count && state ? toneOf(state) : "blank"}`,
    { "data-key": state, "aria-pressed": String(state === chosen) },
  );
  return h("div.chips", { role: "group", "aria-label": "Filter by state" }, counts.map(chip));
}

export function searchBox(label, value, onText, attributes = {}) {
  return h("input", {
    type: "search", placeholder: label, "aria-label": label, "data-key": label, value,
    maxlength: 200, autocapitalize: "off", spellcheck: "false", ...attributes,
    oninput: (event) => onText(event.target.value.trim()),
  });
}

/** A button with nowhere to go stays focusable, so that the keyboard keeps its place. */
export function pager(text, back, forward) {
  const step = (label, go) => button(label, go || null, "plain", { "aria-disabled": String(!go) });
  return h("nav.pager", { "aria-label": "Pages" },
    h("span.quiet", {}, text),
    (back || forward) && h("div.actions", {}, step("Previous", back), step("Next", forward)));
}

/** Terms and their values. A term without a value is left out. */
export function facts(rows) {
  const row = ([term, value]) =>
    value && h("div", { "data-key": term }, h("dt", {}, term), h("dd", {}, value));
  return h("dl", {}, Object.entries(rows).map(row));
}

export function copyable(label, text) {
  return h("div.copyable", { "data-key": label },
    h("span.label", {}, label),
    h("code", {}, text),
    button("Copy", copy, "small", { "aria-label": `Copy: ${label}` }));
}

async function copy({ currentTarget }) {
  const code = currentTarget.previousSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // Plain HTTP has no clipboard API, except on loopback.
    getSelection().selectAllChildren(code);
    if (!document.execCommand("copy")) return announce("Selected; copy it with your keyboard.");
  }
  announce("Copied.");
}

export function field(label, name, hint, attributes = {}) {
  return labelled("input", label, name, hint, attributes);
}

export function textArea(label, name, hint, text, attributes = {}) {
  return labelled("textarea", label, name, hint, { rows: 2, ...attributes }, text);
}

/** `options` are labels by value. */
export function menu(label, name, hint, options, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return labelled("select", label, name, hint, {}, Object.entries(options).map(option));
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

const isBusy = (form) => form.classList.contains("working");
const unfoldAround = (control) => control.closest("details")?.setAttribute("open", "");

function pointOut(control) {
  control.ariaInvalid = "true";
  unfoldAround(control);
  control.focus();
}

/** A modal form. It closes once `submit` has succeeded, and cannot be left while that runs. */
export function dialog(title, content, verb, submit, style = "primary") {
  const cancel = button("Cancel", () => isBusy(inner) || box.close());
  const inner = form(content, [cancel, h(`button.${style}`, {}, verb)], async (values) => {
    box.setAttribute("closedby", "none");
    try {
      await submit(values);
    } finally {
      box.removeAttribute("closedby");
    }
    box.close();
  });
  const box = h("dialog", { "aria-labelledby": "dialog-title" },
    h("h2", { id: "dialog-title" }, title), inner);
  box.addEventListener("cancel", (event) => isBusy(inner) && event.preventDefault());
  box.addEventListener("close", () => box.remove());
  document.body.append(box);
  box.showModal();
  return box;
}
