// Modal boxes.

import { call } from "./api.js";
import { h } from "./dom.js";
import { form, isBusy } from "./forms.js";
import { announce } from "./notices.js";
import { button } from "./widgets.js";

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
  const box = modal(title, inner);
  box.addEventListener("cancel", (event) => isBusy(inner) && event.preventDefault());
  return box;
}

/** Asks before it sends a DELETE to `path`. */
export function confirmDeletion({ question, warning, verb, path, success }, done) {
  dialog(question, h("p", {}, warning), verb, async () => {
    await call("DELETE", path);
    announce(success);
    done();
  }, "danger");
}

/** A result that no page shows again, such as a new token. Closing it leaves nothing in the page. */
export function showOnce(title, ...content) {
  // Wait for the form that led here to close, so that the focus later returns to its button.
  setTimeout(() => {
    const close = h("div.actions.end", {}, button("Done", () => box.close(), "primary"));
    const box = modal(title, h("div.stack", {}, content, close), "result-title");
  });
}

function modal(title, content, id = "dialog-title") {
  const box = h("dialog", { "aria-labelledby": id }, h("h2", { id }, title), content);
  box.addEventListener("close", () => box.remove());
  document.body.append(box);
  box.showModal();
  return box;
}
