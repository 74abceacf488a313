// Command lines to copy.

import { urlOf, watchPath } from "./api.js";
import { hasSchedule } from "./format.js";
import { session } from "./session.js";

const CURL = "curl -fsS -m 10 --retry 3";

export function quote(word) {
  return /^[\w@+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** [purpose, line] pairs; the first is the least that keeps this watch well. */
export function signalLines(watch) {
  const ping = (ending) => `${CURL} -o /dev/null ${quote(urlOf(`/ping/${watch.key}${ending}`))}`;
  const beat = `${CURL} -o /dev/null -d '' ${quote(urlOf(`/${watch.key}`))}`;
  const server = quote(urlOf("/").slice(0, -1));
  return [
    hasSchedule(watch) ? ["After each success", ping("")] : ["Heartbeat", beat],
    ["At the start, to time the run", ping("/start")],
    ["At the end, with the exit code", `${ping("/")}$?`],
    ["Or wrap the command", `TOCSIN_URL=${server} tocsin run --key ${watch.key} -- COMMAND`],
  ];
}

export function putLine(name, rules) {
  return [
    `curl -sS -X PUT ${quote(urlOf(watchPath(name)))}`,
    '-H "Authorization: Bearer $TOCSIN_TOKEN"',
    `-H ${quote(`X-EventCanon-Organization: ${session.organization.name}`)}`,
    "-H 'Content-Type: application/json'",
    `-d ${quote(JSON.stringify(rules))}`,
  ].join(" ");
}
