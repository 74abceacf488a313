// Requests to the server that served this page.

import { session } from "./session.js";

const ROOT = new URL("..", import.meta.url);
const TIMEOUT_MS = 60_000;
// The Date header has whole seconds, so a smaller difference says nothing about the clocks.
const CLOCK_TOLERANCE_MS = 3_000;

let clockOffsetMs = 0;
let currentToken;

/** `status` is 0 if there was no answer. */
export class Refusal extends Error {
  constructor(status, message, code = "") {
    super(message);
    Object.assign(this, { status, code });
  }
}

export const urlOf = (path) => ROOT.href + path.slice(1);
export const watchPath = (name) => `/v1/watches/${encodeURIComponent(name)}`;

/** By the server's clock, which is the one that set every time shown. */
export const now = () => Date.now() + clockOffsetMs;

/** `source` gives the token for each call, and may renew it first. */
export function takeTokensFrom(source) {
  currentToken = source;
}

export async function call(method, path, options = {}) {
  const { body, signal = AbortSignal.timeout(TIMEOUT_MS) } = options;
  const { token = await currentToken() } = options;
  const headers = { ...options.headers };
  if (token) headers.Authorization = `Bearer ${token}`;
  if (session.organization) {
    // fetch sends one byte for each character, and the server reads UTF-8.
    const bytes = new TextEncoder().encode(session.organization.name);
    headers["X-EventCanon-Organization"] = String.fromCharCode(...bytes);
  }
  if (body) headers["Content-Type"] = "application/json";
  const doubt = method === "GET" || !token ? "" : " The change may have been made all the same.";

  let response;
  try {
    response = await fetch(urlOf(path), { method, headers, signal, body: JSON.stringify(body) });
  } catch {
    throw new Refusal(0, `The server cannot be reached.${doubt}`);
  }
  noteClock(response);
  if (response.status === 204) return null;
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  const [, code, advice] = /^(\w+): (.*)$/s.exec(reply?.error) ?? [];
  if (!code) {
    throw new Refusal(0, `The server cannot be reached (status ${response.status}).${doubt}`);
  }
  throw new Refusal(response.status, `${advice[0].toUpperCase()}${advice.slice(1)}.`, code);
}

/** Why the server cannot do its work, or null. A page's own reads would succeed all the same. */
export async function serverFault(signal) {
  try {
    return await call("GET", "/health/ready", { signal, token: null });
  } catch (error) {
    return error.status === 503 ? error : null;
  }
}

/** A GET that gives null in place of the refusal with this code. */
export async function getOrNull(path, code, signal) {
  try {
    return await call("GET", path, { signal });
  } catch (error) {
    if (error.code === code) return null;
    throw error;
  }
}

/** The watch of this name or id, or a part of it such as "/history"; null if there is none. */
export function findWatch(name, part = "", signal = undefined) {
  return getOrNull(watchPath(name) + part, "watch_not_found", signal);
}

function noteClock(response) {
  const offset = Date.parse(response.headers.get("Date")) - Date.now();
  clockOffsetMs = Math.abs(offset) > CLOCK_TOLERANCE_MS ? offset : 0;
}
