// The place in the dashboard, kept in the URL's fragment: #watches?state=trouble
// One watch is at #watch/ORGANIZATION/DIGITS, which is what alerts link to.

export const linkTo = (page, parameters = {}) => `#${page}${queryOf(parameters)}`;

/** "?a=1&b=2", without the parameters that are empty. */
export function queryOf(parameters) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, it]) => it)));
  return query && `?${query}`;
}

/** By its id: a name can change, and a key in it is masked for readers without `watch`. */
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

/** Going back in the history, where that leads to the list, restores its filters, page and scroll. */
export function backToList() {
  if (listLeft()) history.back();
  else location.hash = linkTo("watches");
}
