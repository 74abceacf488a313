// Keep an object equal to the prices of shop.py, with nothing but fetch. Prints it after each change.
//
//     node examples/cache.mjs http://127.0.0.1:8480

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const server = (process.env.TOCSIN_URL ?? "http://127.0.0.1:8470").replace(/\/+$/, "");
const organization = process.env.TOCSIN_ORG ?? "default";

class Final extends Error {} // trying again would not help
class OutOfDate extends Final {} // the subscription is gone, or must reset

async function persist(attempt) {
  for (let pause = 100; ; pause = Math.min(2 * pause, 5000)) {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof Final) throw error;
      console.error(`will try again: ${error.cause?.code ?? error.message}`);
      await sleep(1000 * (error.retryAfter || 0) + pause * Math.random());
    }
  }
}

function request(method, path, body, headers) {
  return fetch(`${server}/v1/subscriptions${path}`, {
    method,
    body: JSON.stringify(body),
    redirect: "manual",
    signal: AbortSignal.timeout(70_000),
    headers: {
      Authorization: `Bearer ${process.env.TOCSIN_TOKEN}`,
      "X-EventCanon-Organization": Buffer.from(organization).toString("latin1"),
      "Content-Type": "application/json",
      ...headers,
    },
  });
}

function call(path, body, headers) {
  return persist(async () => {
    const reply = await request(body ? "POST" : "GET", path, body, headers);
    const json = await reply.json().catch(() => null);
    if (path.endsWith("/acks") ? reply.status === 204 : reply.ok && json?.epoch) return json;
    // Only Tocsin's own refusals, which read "code: advice", are final. A proxy's error is retried.
    const code = /^([a-z]+_[a-z_]+): /.exec(json?.error)?.[1];
    if (code && path.startsWith("/") && [404, 409].includes(reply.status)) throw new OutOfDate(code);
    if (code && reply.status < 500 && ![408, 429].includes(reply.status)) throw new Final(json.error);
    const retryAfter = Math.min(Number(reply.headers.get("Retry-After")), 60);
    throw Object.assign(new Error(`HTTP ${reply.status}`), { retryAfter });
  });
}

let subscriptionId, ending;

async function listen(scope, name, onEvent, reconcile) {
  while (!ending) {
    try {
      // The same key gives the same subscription, as it stands now, or a new one if it is gone.
      let state = await call("?ttl=10m", { scope }, { "Idempotency-Key": name });
      if (state.reset_required) state = await call(`/${state.id}/reset`, { epoch: state.epoch });
      const { id, epoch } = state;
      subscriptionId = id;
      await persist(reconcile);
      await call(`/${id}/reconciled`, { epoch });
      for (;;) {
        const batch = await call(`/${id}/events`);
        if (batch.epoch !== epoch) break;
        for (const { event, receipt } of batch.deliveries) {
          await persist(() => onEvent(event));
          await call(`/${id}/acks`, { epoch, receipt });
        }
      }
    } catch (error) {
      if (!(error instanceof OutOfDate)) throw error;
    }
  }
}

const shop = process.argv[2] ?? "http://127.0.0.1:8480";
let prices = {};

async function read(path) {
  const reply = await fetch(shop + path, { signal: AbortSignal.timeout(60_000) });
  if (!reply.ok) throw new Error(`the shop answered ${reply.status}`);
  return (await reply.json()).prices;
}

async function rebuild() {
  prices = await read("/products");
  console.log(JSON.stringify(prices));
}

async function refresh(event) {
  const product = BigInt(event.data.resource.split("_")[1]);
  const current = await read(`/products/${product}`);
  delete prices[product];
  Object.assign(prices, current);
  console.log(JSON.stringify(prices));
}

// Listeners with one name share out the events. Each copy has its own prices and needs them all,
// so it takes a name of its own, and deletes the subscription when it is told to end. If it is
// killed instead, the `ttl` removes it.
const name = `node-cache-${randomUUID()}`;
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, async () => {
    ending = true;
    const deleted = subscriptionId && request("DELETE", `/${subscriptionId}`).catch(() => {});
    await Promise.race([deleted, sleep(2000)]);
    process.kill(process.pid, signal);
  });
}

const resource = `products_${"0".repeat(30)}`;
await listen({ source: "shop", owner_organization: organization, resource }, name, refresh, rebuild);
