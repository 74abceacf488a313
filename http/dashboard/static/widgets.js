// The parts that several pages are made of.

import { h } from "./dom.js";
import { number } from "./format.js";
import { shape, toneOf } from "./states.js";

const NOTICE_MS = 4_000;
let noticeTimer;

export function announce(text) {
  const notice = document.getElementById("notice");
  notice.textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MS);
}

export function button(label, onclick, style = "plain", attributes = {}) {
  return h(`button.${style}`, { type: "button", onclick, ...attributes }, label);
}

export function heading(title, summary, ...actions) {
  return h("div.heading", {},
    h("div.titles", {}, h("h1", {}, title), h("p.summary", {}, summary)),
    h("div.actions", {}, actions));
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
      state.replace("_", " ") || "all",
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
  return h("div.field", {},
    h("label", { for: `field-${name}` }, label),
    h("input", {
      id: `field-${name}`, name, "aria-describedby": `hint-${name}`,
      autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes,
    }),
    h("small", { id: `hint-${name}` }, hint));
}

export function choice(type, name, value, label, checked) {
  return h("label.choice", {}, h("input", { type, name, value, checked }), label);
}

/** A form that submits once at a time, and shows the message of whatever `submit` throws. */
export function form(content, buttons, submit) {
  const problem = h("p.problem", { role: "alert" });
  let busy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    [busy, problem.textContent] = [true, ""];
    try {
      await submit(new FormData(event.target));
    } catch (error) {
      problem.textContent = error.message;
      problem.scrollIntoView({ block: "nearest" });
    }
    busy = false;
  }
  return h("form", { onsubmit }, content, problem, h("div.actions", {}, buttons));
}

/** A modal form. It closes once `submit` has succeeded. */
export function dialog(title, content, verb, submit, style = "primary") {
  const buttons = [button("Cancel", () => box.close()), h(`button.${style}`, {}, verb)];
  const box = h("dialog", { "aria-labelledby": "dialog-title" },
    h("h2", { id: "dialog-title" }, title),
    form(content, buttons, async (values) => {
      await submit(values);
      box.close();
    }));
  box.addEventListener("close", () => box.remove());
  document.body.append(box);
  box.showModal();
  return box;
}
