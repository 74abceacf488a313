// Long lists: searching them, and showing one page at a time.

import { h } from "./dom.js";
import { number } from "./format.js";
import { button } from "./widgets.js";

export const PAGE_ROWS = 50;

/** The items whose text has every word of the search, in any case. */
export function searched(items, search, textOf) {
  const sought = search.toLowerCase().split(/[\s,]+/);
  return items.filter((item) => {
    const text = textOf(item).toLowerCase();
    return sought.every((word) => text.includes(word));
  });
}

/** A page of a list that is here whole, or its last if it has shrunk. Pages count from 0. */
export function pageOf(items, wanted, turnTo, order = "") {
  const page = Math.min(wanted, Math.ceil(items.length / PAGE_ROWS) - 1);
  const [from, to] = [page * PAGE_ROWS, Math.min((page + 1) * PAGE_ROWS, items.length)];
  const place = `${number(from + 1)} to ${number(to)} of ${number(items.length)}`;
  return {
    rows: items.slice(from, to),
    footer: pager(order ? `${place}, ${order}` : place,
      from > 0 && (() => turnTo(page - 1)), to < items.length && (() => turnTo(page + 1))),
  };
}

/** A button with nowhere to go stays focusable, so that the keyboard keeps its place. */
export function pager(text, back, forward) {
  const step = (label, go) => button(label, go || null, "plain", { "aria-disabled": String(!go) });
  return h("nav.pager", { "aria-label": "Pages" },
    h("span.quiet", {}, text),
    (back || forward) && h("div.actions", {}, step("Previous", back), step("Next", forward)));
}
