// The place in the dashboard, kept in the URL's fragment: #watches?state=trouble

export function linkTo(page, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, it]) => it)));
  return `#${page}${query && `?${query}`}`;
}

export function currentPlace() {
  const [page, ...query] = location.hash.slice(1).split("?");
  return { page, parameters: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}
