// A job's output. The cause of a failure is at its end, so that is where it opens.

import { h } from "./dom.js";
import { session } from "./session.js";

let placed = new WeakSet();
let width = innerWidth;

/** Takes a run or a ping. */
export function output({ output: text, output_cut: isCut, number }) {
  if (!text) {
    const why = session.may("watch") ? "No output." : "Output needs the permission watch.";
    return h("p.quiet", {}, why);
  }
  return [
    isCut && h("p.quiet", {}, "The output was cut: this is only its end."),
    h("pre.output", { "data-key": number, tabindex: 0, role: "region", "aria-label": "Output" },
      text),
  ];
}

/** Each box is scrolled only once, so that a refresh does not undo the reader's scrolling. */
function scrollToEnds() {
  for (const box of document.querySelectorAll("pre.output")) {
    if (placed.has(box) || box.closest("details:not([open])")) continue;
    placed.add(box);
    box.scrollTop = box.scrollHeight;
  }
}

new MutationObserver(scrollToEnds).observe(document.getElementById("page"),
  { childList: true, subtree: true, attributeFilter: ["open"] });

// Turning a phone wraps the lines anew.
addEventListener("resize", () => {
  if (width === innerWidth) return;
  [placed, width] = [new WeakSet(), innerWidth];
  scrollToEnds();
});
