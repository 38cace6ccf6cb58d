// Receives the replies of a route or a schedule, and prints each once.
//
//     CALLBACK_SECRET=... node callback.mjs PORT
//
// Give the route callback = { url = "http://127.0.0.1:PORT", secret = "env:CALLBACK_SECRET" }.
// It needs Node 22.

import { createHmac, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const toleranceSeconds = 300;
const maxBodyBytes = 32 << 20;

/**
 * Checks a Standard Webhooks signature.
 * @param {string} secret
 * @param {import("node:http").IncomingHttpHeaders} headers
 * @param {Buffer} body the bytes as they came
 * @returns {boolean}
 */
function verify(secret, headers, body) {
  const key = secret.startsWith("whsec_") ? Buffer.from(secret.slice("whsec_".length), "base64") : secret;
  const timestamp = headers["webhook-timestamp"];
  const fresh = Math.abs(Date.now() / 1000 - Number(timestamp)) <= toleranceSeconds;
  const mac = createHmac("sha256", key).update(`${headers["webhook-id"]}.${timestamp}.`).update(body);
  const expected = Buffer.from(`v1,${mac.digest("base64")}`);
  const given = String(headers["webhook-signature"]).split(" ").map((text) => Buffer.from(text));
  return fresh && given.some((one) => one.length === expected.length && timingSafeEqual(one, expected));
}

/**
 * A reply may come twice. A real back end stores its id in the transaction that acts on it.
 * @type {Set<string>}
 */
const seen = new Set();

/**
 * @param {string} secret
 * @param {import("node:http").IncomingMessage} request
 * @returns {Promise<number>} the status to answer with. Belay sends a reply again until it gets a 2xx
 */
async function receive(secret, request) {
  if (!(Number(request.headers["content-length"]) <= maxBodyBytes)) {
    return 413;
  }
  const body = await buffer(request);
  if (!verify(secret, request.headers, body)) {
    return 401;
  }
  const reply = JSON.parse(body.toString());
  if (!seen.has(reply.delivery_id)) {
    seen.add(reply.delivery_id);
    console.log(reply.outcome, JSON.stringify(reply.text ?? ""));
  }
  return 204;
}

const secret = process.env.CALLBACK_SECRET;
if (!secret || process.argv.length !== 3) {
  console.error("usage: CALLBACK_SECRET=... node callback.mjs PORT");
  process.exit(1);
}
const server = createServer(async (request, response) => {
  response.statusCode = await receive(secret, request).catch(() => 400);
  response.end();
});
server.listen(Number(process.argv[2]), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.error(`Listening on http://127.0.0.1:${port} for replies.`);
});
