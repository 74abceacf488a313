// Command lines to copy.

import { urlOf, watchPath } from "./api.js";
import { duration, hasSchedule, longestSilence } from "./format.js";
import { session } from "./session.js";

const CURL = "curl -fsS -m 10 --retry 3";
const USUAL_BEAT_S = 10; // that of `tocsin run`
const LONGEST_BEAT_S = 60;

export function quote(word) {
  return /^[\w@+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** [purpose, line] pairs, the safest first. None can raise a false alarm under these rules. */
export function signalLines(watch) {
  const scheduled = hasSchedule(watch);
  const silence = longestSilence(watch);
  const beatEvery = silence && Math.min(LONGEST_BEAT_S, Number((silence / 3).toPrecision(2)));
  const { start, beat, finish, success } = requests(watch);

  const often = beatEvery && beatEvery < USUAL_BEAT_S ? ` --beat-every ${beatEvery}` : "";
  const server = quote(urlOf("/").slice(0, -1));
  const wrapped = `TOCSIN_URL=${server} tocsin run --key ${watch.key}${often} -- COMMAND`;
  // The beats must not outlive a shell that is killed, or its job would seem alive.
  const beating =
    `(while sleep ${beatEvery} && kill -0 $$; do ${beat}; done) >/dev/null 2>&1 & beats=$!`;
  const around = silence
    ? `${start}; ${beating}; COMMAND; code=$?; kill $beats; ${finish}$code`
    : `${start}; COMMAND; ${finish}$?`;

  // Beats alone keep one run open for ever, so with `retire` the watch would turn overdue.
  const isService = !scheduled && !watch.on_demand && !watch.retire;
  // A finish alone has no duration to check, and is late if the job outlasts the grace.
  const finishSuffices = scheduled && !watch.retire && !watch.expire && !watch.min_duration;
  return [
    isService && [`Heartbeat, at least every ${duration(watch.expire / 2)}`, beat],
    ["Wrap the command", wrapped],
    ["With curl alone", around],
    finishSuffices
      && [`Only for a job that always ends within ${duration(watch.grace)}`, `COMMAND && ${success}`],
  ].filter(Boolean);
}

/** Keyword filters could make /ping ignore these requests, so a watch with any gets the key API. */
function requests(watch) {
  const curl = (options, path) => `${CURL} -o /dev/null ${options} ${quote(urlOf(path))}`;
  const post = (path) => curl("-d ''", path);
  const [key, ping] = [`/${watch.key}`, `/ping/${watch.key}`];
  const lines = filtersByKeywords(watch)
    ? [post(`${key}?reset=now`), curl("-X DELETE", `${key}?exit=`), curl("-X DELETE", key)]
    : [post(`${ping}/start`), post(`${ping}/`), post(ping)];
  const [start, finish, success] = lines;
  return { start, finish, success, beat: post(key) };
}

export function filtersByKeywords(watch) {
  const keywords = [watch.start_keywords, watch.success_keywords, watch.failure_keywords].flat();
  return watch.use_keywords ?? (keywords.length > 0 || watch.unmatched === "fail");
}

export function requestLine(method, name, rules) {
  return [
    `curl -sS -X ${method} ${quote(urlOf(watchPath(name)))}`,
    '-H "Authorization: Bearer $TOCSIN_TOKEN"',
    `-H ${quote(`X-EventCanon-Organization: ${session.organization.name}`)}`,
    "-H 'Content-Type: application/json'",
    `-d ${quote(JSON.stringify(rules))}`,
  ].join(" ");
}
