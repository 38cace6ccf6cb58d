// Runs npm's oidc-provider on loopback: node provider.mjs NPM_FOLDER PEOPLE_FILE REDIRECT_URI
//
// The file is read at each sign-in. A person may have `answer`, which changes the parameters that the
// browser takes back, and `token`, which changes the ID token's claims. That is signed again with the
// provider's own key, so only the claim is wrong.

import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { join } from "node:path";

const [installed, peopleFile, redirectURI] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(join(installed, "x")).resolve("oidc-provider"));
const people = () => JSON.parse(readFileSync(peopleFile, "utf8"));
const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const key = newKey();

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// Belay is at 127.0.0.1, so to a browser this is another site.
const issuer = `http://localhost:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [{ client_id: "belay", client_secret: "s3cret: +/&%", redirect_uris: [redirectURI] }],
  jwks: { keys: [key.export({ format: "jwk" })] },
  cookies: { keys: ["only for a test"] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ ...people()[sub].claims, sub }) }),
});

function altered(idToken, changes, signer) {
  const [header, payload] = idToken.split(".");
  const claims = { ...JSON.parse(Buffer.from(payload, "base64url")), ...changes };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), signer).toString("base64url")}`;
}

provider.use(async (ctx, next) => {
  await next();
  const person = people()[ctx.oidc?.account?.accountId] ?? {};
  if (ctx.body?.id_token && person.token) {
    ctx.body.id_token = altered(ctx.body.id_token, person.token, person.otherKey ? newKey() : key);
  }
  if (ctx.response.get("Location")?.startsWith(redirectURI) && person.answer) {
    const back = new URL(ctx.response.get("Location"));
    for (const [name, value] of Object.entries(person.answer)) back.searchParams.set(name, value);
    ctx.set("Location", back.href);
  }
});

async function interact(request, response) {
  const accountId = new URL(request.url, issuer).searchParams.get("as");
  if (!accountId) {
    response.setHeader("Content-Type", "text/html");
    return response.end(Object.keys(people()).map((sub) => `<p><a id="${sub}" href="?as=${sub}">${sub}</a>`).join(""));
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const consent = { grantId: await grant.save() };
  await provider.interactionFinished(request, response, { login: { accountId }, consent });
}

const serve = provider.callback();
server.on("request", (request, response) => {
  const handle = request.url.startsWith("/interaction/") ? interact : serve;
  handle(request, response);
});
console.log(`ready at ${issuer}`);
