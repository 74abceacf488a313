// A result that no page shows again, such as a new token.

import { h } from "./dom.js";
import { button } from "./widgets.js";

/** It stays until it is closed, and then leaves nothing in the page. */
export function showOnce(title, ...content) {
  const box = h("dialog", { "aria-labelledby": "result-title" },
    h("h2", { id: "result-title" }, title),
    h("div.stack", {}, content, h("div.actions.end", {}, button("Done", () => box.close(), "primary"))));
  box.addEventListener("close", () => box.remove());
  // After the form that led here has closed, so that the focus returns to what opened that.
  setTimeout(() => {
    document.body.append(box);
    box.showModal();
  });
}
