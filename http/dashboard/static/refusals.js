// The server's refusals name the API's fields. Whoever fills in a form knows only its labels.

// These are not everyday words, so anywhere in a message they name a field.
const API_WORD = /_|^(expire|retire|oncalendar|timezone)$/;
// What is in quotes was typed by the user, and stays as it is.
const QUOTED_OR_WORD = /(?<!\w)(?:'[^']*'|"[^"]*")|`?(\$\.)?\b([a-z_]+)\b(?:\[\d+\])?`?/gi;
const FIELD_OF_CODE = {
  name_invalid: "name",
  name_taken: "name",
  parent_not_found: "depends_on",
  dependency_cycle: "depends_on",
};

/** The error's text with labels in place of fields, and the first field that it is about. */
export function inFormsWords(error, form) {
  if (!error.code) return { text: error.message };
  const control = (name) => form.querySelector(`.field [name="${name}"]:enabled`);
  let culprit = control(FIELD_OF_CODE[error.code]);
  const text = error.message.replace(QUOTED_OR_WORD, (whole, path, word, at) => {
    const name = word?.toLowerCase();
    const named = name && (at === 0 || path || API_WORD.test(name)) && control(name);
    if (!named) return whole;
    culprit ??= named;
    return `“${named.labels[0].textContent}”`;
  });
  return { text, culprit };
}
