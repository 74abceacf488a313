// The parts that several pages are made of.

import { linkTo } from "./address.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { announce } from "./notices.js";
import { shape, toneOf } from "./states.js";

export function button(label, onclick, style = "plain", attributes = {}) {
  return h(`button.${style}`, { type: "button", onclick, ...attributes }, label);
}

export function heading(title, summary, ...actions) {
  return h("div.heading", {},
    h("div.titles", {}, h("h1", {}, title), h("p.summary", {}, summary)),
    h("div.actions", {}, actions));
}

/** "2 failing of 5 targets", or only `all` while none is. */
export function badOfAll(count, what, all) {
  return [count > 0 && [h("strong.bad", {}, `${number(count)} ${what}`), " of "], all];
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
