// What the server has that fits what is being typed.

import { call } from "./api.js";
import { h, render } from "./dom.js";

export const TYPING_MS = 150;
const MOST = 50;

export const options = (values) => values.map((value) => h("option", { value }));

/** Calls `ask(signal)` once typing has rested. A later call aborts an earlier one. */
export function whenRested(ask) {
  let [timer, request] = [];
  return () => {
    clearTimeout(timer);
    request?.abort();
    request = new AbortController();
    timer = setTimeout(ask, TYPING_MS, request.signal);
  };
}

export async function tagsBeginning(prefix, signal) {
  const query = new URLSearchParams({ prefix, limit: MOST });
  return (await call("GET", `/v1/tags?${query}`, { signal })).tags;
}

/** The field may hold several tags, and the last one is completed. */
export function suggestTags(field) {
  return suggesting(field, async (text, signal) => {
    const [, before, last] = /^(.*?)([^\s,]*)$/.exec(text);
    return (await tagsBeginning(last, signal)).map(({ tag }) => before + tag);
  });
}

export function suggestWatches(field) {
  return suggesting(field, async (search, signal) => {
    const query = new URLSearchParams({ search, limit: MOST });
    return (await call("GET", `/v1/watches?${query}`, { signal })).watches.map((it) => it.name);
  });
}

function suggesting(field, find) {
  const input = field.querySelector("input");
  const list = h("datalist", { id: `list-${input.name}` });
  // The field works without suggestions, so a failure is not shown.
  const update = whenRested((signal) =>
    find(input.value, signal).then((found) => render(list, options(found)), () => {}));
  input.setAttribute("list", list.id);
  for (const event of ["focus", "input"]) input.addEventListener(event, update);
  field.append(list);
  return field;
}
