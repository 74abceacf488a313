// A real OpenID provider on loopback, with the least that it needs around it.
// Usage: node provider.mjs PACKAGES PORT TOKEN_SECONDS REDIRECT_URI...

import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [packages, port, tokenSeconds, ...redirects] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(`${packages}/`).resolve("oidc-provider"));
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const LOGIN_PAGE = `<!doctype html><title>Provider</title><link rel="icon" href="data:,">
  <form><label>Login <input name="login"></label> <button>Continue</button>
  <button name="cancel">Cancel</button></form>`;

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{
    client_id: "dashboard",
    token_endpoint_auth_method: "none",
    grant_types: ["authorization_code", "refresh_token"],
    redirect_uris: redirects,
  }],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["only for tests"] },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  // Its own pages fetch a font from elsewhere.
  renderError: (context, error) => (context.body = error),
  features: {
    devInteractions: { enabled: false },
    revocation: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: () => ({
        audience: "tocsin", scope: "", accessTokenFormat: "jwt", accessTokenTTL: Number(tokenSeconds),
      }),
    },
  },
});
provider.on("grant.success", ({ oidc }) => console.log(`granted ${oidc.params.grant_type}`));
provider.on("grant.error", (_, error) => console.log(`refused ${error.error_detail}`));

async function interact(request, response) {
  const typed = new URL(request.url, provider.issuer).searchParams;
  const finish = (result) => provider.interactionFinished(request, response, result);
  if (typed.has("cancel")) return finish({ error: "access_denied", error_description: "<b>No</b>" });
  const accountId = typed.get("login");
  if (!accountId) return response.setHeader("content-type", "text/html").end(LOGIN_PAGE);
  const grant = new provider.Grant({ accountId, clientId: "dashboard" });
  grant.addOIDCScope("openid offline_access");
  return finish({ login: { accountId }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
createServer((request, response) =>
  (request.url.startsWith("/interaction/") ? interact : serve)(request, response),
).listen(Number(port), "127.0.0.1", () => console.log("listening"));
