// From nothing to an alert that is known to arrive.

import { h } from "./dom.js";
import { session } from "./session.js";
import { quote } from "./shell.js";
import { addButton, healthOf, healthPill, testButton } from "./targets.js";
import { editWatch } from "./watch-form.js";
import { button, card, copyable } from "./widgets.js";

export function firstSteps(targets, refresh) {
  const works = (target) => !["failing", "not_tried_yet"].includes(healthOf(target));
  const tested = (target) =>
    h("p.line", { "data-key": target.name },
      h("span.name", {}, target.name), healthPill(target), testButton(target, refresh));
  return card("No watches yet",
    h("p", {}, "A watch raises an alert when a job stops, overruns, fails or never starts."),
    h("ol.steps", {},
      step("Say where alerts go", targets.length > 0, !targets.length && howToAddTarget(refresh)),
      step("See that a message arrives", targets.some(works),
        targets.map(tested),
        h("p.quiet", {}, session.may("admin")
          ? "Send each target a test message from here."
          : "The page of a new watch lets you try its alert.")),
      step("Create a watch", false, session.may("watch")
        ? button("Create the first watch", () => editWatch(null), targets.length ? "primary" : "plain")
        : h("p.quiet", {}, "That takes a token with the permission watch.")),
      step("Have the job signal it", false,
        h("p.quiet", {}, "The watch's page gives you the line to add to the job."))));
}

function step(title, isDone, ...content) {
  return h(isDone ? "li.done" : "li", { "data-key": title },
    h("h3", {}, title, isDone && h("span.tick", {}, " ✓ done")), content);
}

export function howToAddTarget(refresh) {
  const organization = quote(session.organization.name);
  return [
    h("p.quiet", {}, "A target is a webhook, a mailbox, a chat or a paging service."),
    addButton(refresh) || [
      h("p", {}, "Adding one takes the permission admin, which your token lacks.",
        " Ask the operator for such a token, or to run this:"),
      copyable("On the server", `tocsin alert add --data DIR --org ${organization} NAME URL`),
    ],
  ];
}
