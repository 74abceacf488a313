// Every organization's alert targets.

import { named, organizationField, searchedList } from "./admin-parts.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { addTarget, changeTarget, removeTarget, testTarget } from "./target-form.js";
import { button } from "./widgets.js";

export function targets(parameters, refresh, redraw) {
  // Each target's last test result, by id. It is null while the test is under way.
  const tests = new Map();

  async function test(target) {
    if (tests.get(target.id) === null) return;
    tests.set(target.id, null);
    redraw();
    tests.set(target.id, await testTarget(target, () => {}));
    refresh();
  }

  function testResult({ id }) {
    if (!tests.has(id)) return h("span.quiet", {}, "–");
    if (!tests.get(id)) return "Sending…";
    const { delivered, error } = tests.get(id);
    return delivered ? "Delivered" : [h("strong.bad", {}, "Failed: "), error];
  }

  function actions(target) {
    const act = (label, verb, open) => button(label, () => open(target, refresh), "small",
      { "aria-label": `${verb} ${target.name} of ${target.organization}` });
    return h("div.actions", {},
      act("Send a test", "Send a test to", test),
      act("Change…", "Change", changeTarget),
      act("Remove…", "Remove", removeTarget));
  }

  const view = searchedList({
    label: "targets",
    none: "Nobody is told of trouble.",
    textOf: (it) => [it.name, it.organization, it.kind, ...it.tags],
    columns: [
      ["Target", (it) => named(it.name), "subject"],
      ["Organization", (it) => it.organization],
      ["Kind", (it) => it.kind, "short"],
      ["Gets", audience, "long"],
      ["Your test", testResult, "long"],
      ["Actions", actions, "act"],
    ],
  }, parameters, redraw);
  return {
    summary: "Where each organization's alerts go.",
    action: button("Add a target", () => addTarget(refresh, organizationField()), "primary"),
    load: async (signal) => (await call("GET", "/v1/admin/targets", { signal })).targets,
    view,
  };
}

function audience({ tags, report }) {
  return [
    tags.length ? `Watches tagged ${tags.join(", ")}` : "All watches",
    report && h("div.quiet", {}, "and the weekly report"),
  ];
}
