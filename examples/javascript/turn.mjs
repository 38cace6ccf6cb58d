// Sends a prompt once, prints its reply as it comes, and answers its gates.
//
//     export BELAY_TOKEN=$(belay token create)
//     node turn.mjs SESSION INPUT_ID TEXT
//
// Run it again with the same INPUT_ID, and it prints the same reply with no second turn.
// BELAY_URL names the server, and BELAY_AGENT the agent of a new session. It needs Node 22.

import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {{id: string, kind: string, tool?: {command?: string}}} Gate */
/** @typedef {{seq: number, type: string, data?: any}} LogEvent */

const url = (process.env.BELAY_URL ?? "http://127.0.0.1:7311").replace(/\/$/, "") + "/v1";
// The commands that may run. Put your own policy in answer(), or ask a person there.
const allowed = new Set(["echo hello"]);
const maxFailures = 10;

/** An answer of Belay's that trying again would not change. */
class Refused extends Error {
  /** @param {{code: string, detail?: string}} problem */
  constructor(problem) {
    super(`${problem.code}: ${problem.detail ?? ""}`);
    this.code = problem.code;
  }
}

/**
 * Makes one request: a POST if there is a body.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<Response>}
 */
async function request(path, body) {
  const response = await fetch(url + path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${process.env.BELAY_TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  if ([502, 503, 504].includes(response.status)) {
    throw new Error(`${response.status}: ${await response.text()}`);
  }
  if (!response.ok) {
    throw new Refused(await response.json());
  }
  return response;
}

/**
 * Waits longer after each failure in a row, and in the end gives up. A refusal is final at once.
 * @param {number} failures
 * @param {unknown} error
 */
async function pause(failures, error) {
  if (error instanceof Refused || failures >= maxFailures) {
    throw error;
  }
  await sleep(Math.min(100 * 2 ** failures, 5000));
}

/**
 * Repeats a request until it is answered. That is safe because each body has a name or an input_id.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
async function call(path, body) {
  for (let failures = 0; ; failures++) {
    try {
      const response = await request(path, body);
      return await response.json();
    } catch (error) {
      await pause(failures, error);
    }
  }
}

/**
 * Yields each event's name and data. One that was cut short is never yielded.
 * @param {Response} response
 * @returns {AsyncGenerator<{name: string, data: any}>}
 */
async function* serverSent(response) {
  let rest = "";
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const blocks = (rest + text).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      const lines = block.split("\n");
      /** @param {string} prefix */
      const field = (prefix) => lines.find((line) => line.startsWith(prefix))?.slice(prefix.length) ?? "";
      if (field("data: ")) {
        yield { name: field("event: "), data: JSON.parse(field("data: ")) };
      }
    }
  }
}

/**
 * Yields the events after a seq, each once, across lost connections. Store the last seq to go on later.
 * @param {string} session
 * @param {number} [after]
 * @returns {AsyncGenerator<LogEvent>}
 */
async function* follow(session, after = 0) {
  for (let failures = 0; ; failures++) {
    try {
      const response = await request(`/sessions/${session}/events?after=${after}`);
      for await (const { name, data } of serverSent(response)) {
        if (name === "problem" && data.code !== "unavailable") {
          throw new Refused(data);
        }
        if (!name) {
          after = data.seq;
          failures = 0;
          yield data;
        }
      }
      throw new Error("the stream ended");
    } catch (error) {
      await pause(failures, error);
    }
  }
}

/**
 * Allows a known command, denies any other request, and skips questions.
 * @param {string} session
 * @param {Gate} gate
 */
async function answer(session, gate) {
  let verdict = "deny";
  if (gate.kind === "question") {
    verdict = "skip";
  } else if (allowed.has(gate.tool?.command ?? "")) {
    verdict = "allow";
  }
  try {
    await call(`/sessions/${session}/gates/${gate.id}`, { input_id: `answer-${gate.id}`, verdict });
  } catch (error) {
    // Someone else was first, or the agent moved on.
    const late = error instanceof Refused && ["gate_settled", "gate_closed"].includes(error.code);
    if (!late) {
      throw error;
    }
  }
}

/**
 * Follows a session until one prompt has ended or been lost. Other people's turns are passed over.
 * @param {string} session
 * @param {string} admission
 */
async function showTurn(session, admission) {
  let ours = false;
  for await (const { type, data } of follow(session)) {
    if (type === "turn.started") {
      ours = data.admission === admission;
    } else if (["turn.ended", "input.settled"].includes(type) && data.receipt.admission_id === admission) {
      return;
    } else if (type === "session.deleted" || (ours && type === "turn.lost")) {
      return;
    } else if (ours && type === "chunk" && data.kind === "text") {
      process.stdout.write(data.text);
    } else if (ours && type === "gate.opened") {
      await answer(session, data.gate);
    }
  }
}

/**
 * @param {string} name
 * @param {string} inputId
 * @param {string} text
 * @returns {Promise<number>} the exit status
 */
async function main(name, inputId, text) {
  const session = await call("/sessions", { name, agent: process.env.BELAY_AGENT });
  // Take the id from whatever caused the prompt, such as an order's number, and a retry cannot run it twice.
  const prompt = { input_id: inputId, text };
  const accepted = await call(`/sessions/${session.id}/prompts`, prompt);
  await showTurn(session.id, accepted.admission_id);
  const receipt = await call(`/sessions/${session.id}/prompts`, prompt); // a repeat only reads the receipt
  console.error(receipt.outcome ?? receipt.status, receipt.reason ?? "");
  return receipt.outcome === "completed" ? 0 : 1;
}

try {
  const [name, inputId, text] = process.argv.slice(2);
  if (!text || !process.env.BELAY_TOKEN) {
    throw new Error("usage: BELAY_TOKEN=... node turn.mjs SESSION INPUT_ID TEXT");
  }
  process.exitCode = await main(name, inputId, text);
} catch (error) {
  console.error(String(error));
  process.exitCode = 1;
}
