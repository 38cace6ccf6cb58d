"""Sends a prompt once, prints its reply as it comes, and answers its gates.

    export BELAY_TOKEN=$(belay token create)
    python3 turn.py SESSION INPUT_ID TEXT

Run it again with the same INPUT_ID, and it prints the same reply with no second turn.
BELAY_URL names the server, and BELAY_AGENT the agent of a new session. It needs Python 3.9.
"""

import http.client
import json
import os
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any, Optional

Json = dict[str, Any]

URL = os.environ.get("BELAY_URL", "http://127.0.0.1:7311").rstrip("/") + "/v1"
# The commands that may run. Put your own policy in answer(), or ask a person there.
ALLOWED = {"echo hello"}
# Belay sends a comment every ten seconds, so a stream that is silent for this long is dead.
TIMEOUT_SECONDS = 45
MAX_FAILURES = 10


class Refused(Exception):
    """An answer of Belay's that trying again would not change."""

    def __init__(self, problem: Json) -> None:
        super().__init__(f"{problem['code']}: {problem.get('detail', '')}")
        self.code: str = problem["code"]


def request(path: str, body: Optional[Json] = None) -> http.client.HTTPResponse:
    """Makes one request: a POST if there is a body. A failure that may pass is an OSError."""
    headers = {"Authorization": "Bearer " + os.environ["BELAY_TOKEN"], "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    try:
        return urllib.request.urlopen(urllib.request.Request(URL + path, data, headers), timeout=TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        if error.code in (502, 503, 504):
            raise
        raise Refused(json.load(error)) from None


def pause(failures: int, error: Exception) -> None:
    """Waits longer after each failure in a row, and in the end gives up."""
    if failures >= MAX_FAILURES:
        raise error
    time.sleep(min(0.1 * 2**failures, 5))


def call(path: str, body: Optional[Json] = None) -> Json:
    """Repeats a request until it is answered. That is safe because each body has a name or an input_id."""
    failures = 0
    while True:
        try:
            with request(path, body) as response:
                return json.load(response)
        except (OSError, http.client.HTTPException) as error:
            pause(failures, error)
            failures += 1


def server_sent(response: http.client.HTTPResponse) -> Iterator[tuple[str, Json]]:
    """Yields each event's name and data. One that was cut short is never yielded."""
    fields: dict[str, bytes] = {}
    for line in response:
        if line != b"\n":
            name, _, value = line.partition(b": ")
            fields[name.decode()] = value
        elif "data" in fields:
            yield fields.get("event", b"").decode().strip(), json.loads(fields["data"])
            fields = {}


def follow(session: str, after: int = 0) -> Iterator[Json]:
    """Yields the events after a seq, each once, across lost connections. Store the last seq to go on later."""
    failures = 0
    while True:
        try:
            with request(f"/sessions/{session}/events?after={after}") as response:
                for name, event in server_sent(response):
                    if name == "problem" and event["code"] != "unavailable":
                        raise Refused(event)
                    if not name:
                        after = event["seq"]
                        failures = 0
                        yield event
            raise ConnectionError("the stream ended")
        except (OSError, http.client.HTTPException) as error:
            pause(failures, error)
            failures += 1


def answer(session: str, gate: Json) -> None:
    """Allows a known command, denies any other request, and skips questions."""
    verdict = "deny"
    if gate["kind"] == "question":
        verdict = "skip"
    elif gate.get("tool", {}).get("command") in ALLOWED:
        verdict = "allow"
    try:
        call(f"/sessions/{session}/gates/{gate['id']}", {"input_id": "answer-" + gate["id"], "verdict": verdict})
    except Refused as refusal:
        if refusal.code not in ("gate_settled", "gate_closed"):  # someone else was first, or the agent moved on
            raise


def show_turn(session: str, admission: str) -> None:
    """Follows a session until one prompt has ended or been lost. Other people's turns are passed over."""
    ours = False
    for event in follow(session):
        kind = event["type"]
        data = event.get("data", {})
        if kind == "turn.started":
            ours = data["admission"] == admission
        elif kind in ("turn.ended", "input.settled") and data["receipt"]["admission_id"] == admission:
            return
        elif kind == "session.deleted" or ours and kind == "turn.lost":
            return
        elif ours and kind == "chunk" and data["kind"] == "text":
            print(data["text"], end="", flush=True)
        elif ours and kind == "gate.opened":
            answer(session, data["gate"])


def main(name: str, input_id: str, text: str) -> int:
    session = call("/sessions", {"name": name, "agent": os.environ.get("BELAY_AGENT", "")})["id"]
    # Take the id from whatever caused the prompt, such as an order's number, and a retry cannot run it twice.
    prompt = {"input_id": input_id, "text": text}
    receipt = call(f"/sessions/{session}/prompts", prompt)
    show_turn(session, receipt["admission_id"])
    receipt = call(f"/sessions/{session}/prompts", prompt)  # a repeat only reads the receipt
    print(receipt.get("outcome", receipt["status"]), receipt.get("reason", ""), file=sys.stderr)
    return 0 if receipt.get("outcome") == "completed" else 1


if __name__ == "__main__":
    if len(sys.argv) != 4 or "BELAY_TOKEN" not in os.environ:
        sys.exit(__doc__)
    try:
        sys.exit(main(*sys.argv[1:]))
    except (Refused, OSError) as failure:
        sys.exit(str(failure))
