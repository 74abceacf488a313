// Keep an object equal to the prices of shop.py, with nothing but fetch. Prints it after each change.
//
//     node examples/cache.mjs http://127.0.0.1:8480

import { setTimeout as sleep } from "node:timers/promises";

const server = process.env.TOCSIN_URL ?? "http://127.0.0.1:8470";
const organization = process.env.TOCSIN_ORG ?? "default";

class OutOfDate extends Error {}

async function call(path, body, headers) {
  for (let pause = 100; ; pause = Math.min(2 * pause, 5000)) {
    let reply, text;
    try {
      reply = await fetch(`${server}/v1/subscriptions${path}`, {
        method: body ? "POST" : "GET",
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(70_000),
        headers: {
          Authorization: `Bearer ${process.env.TOCSIN_TOKEN}`,
          "X-EventCanon-Organization": Buffer.from(organization).toString("latin1"),
          "Content-Type": "application/json",
          ...headers,
        },
      });
      text = await reply.text();
    } catch (error) {
      console.error(`no reply: ${error.cause?.code ?? error.name}`);
    }
    if (text !== undefined) {
      if (reply.ok) return text && JSON.parse(text);
      if (path && [404, 409].includes(reply.status)) throw new OutOfDate();
      if (reply.status !== 429 && reply.status < 500) throw new Error(text);
    }
    await sleep(1000 * (Number(reply?.headers.get("Retry-After")) || 0) + pause * Math.random());
  }
}

async function listen(scope, name, onEvent, reconcile) {
  for (;;) {
    try {
      // The same key gives the same subscription, as it stands now, or a new one if it is gone.
      let state = await call("", { scope }, { "Idempotency-Key": name });
      if (state.reset_required) state = await call(`/${state.id}/reset`, { epoch: state.epoch });
      const { id, epoch } = state;
      await reconcile();
      await call(`/${id}/reconciled`, { epoch });
      for (;;) {
        const batch = await call(`/${id}/events`);
        if (batch.epoch !== epoch) break;
        for (const { event, receipt } of batch.deliveries) {
          await onEvent(event);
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
  const reply = await fetch(shop + path);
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

const resource = `products_${"0".repeat(30)}`;
await listen({ source: "shop", owner_organization: organization, resource }, "node-cache", refresh, rebuild);
