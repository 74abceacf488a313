// The place in the dashboard, kept in the URL's fragment: #watches?state=trouble
// One watch is at #watch/ORGANIZATION/DIGITS, which is what alerts link to.

export function linkTo(page, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, it]) => it)));
  return `#${page}${query && `?${query}`}`;
}

/** By its id, which outlasts a rename and serves a reader to whom the name is not shown whole. */
export function linkToWatch({ id, scope }) {
  return `#watch/${encodeURIComponent(scope.owner_organization)}/${id.replace("watch_", "")}`;
}

export function currentPlace() {
  const place = location.hash.slice(1).replace(/^watch\/([^/]+)\/(\d+).*/, "watch?org=$1&id=watch_$2");
  const [page, ...query] = place.split("?");
  return { page, parameters: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** Keep something with this entry of the history, for when the reader comes back to it. */
export function remember(what, address = undefined) {
  history.replaceState({ ...history.state, ...what }, "", address);
}

/** The list of watches that the reader has come from, if any. */
export function listLeft() {
  const from = history.state?.from;
  return /^(#watches(\?|$)|$)/.test(from) ? from || linkTo("watches") : null;
}

/** Through the history if it can be, which brings back the filters, the page and the scroll. */
export function backToList() {
  if (listLeft()) history.back();
  else location.hash = linkTo("watches");
}
