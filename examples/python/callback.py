"""Receives the replies of a route or a schedule, and prints each once.

    CALLBACK_SECRET=... python3 callback.py PORT

Give the route callback = { url = "http://127.0.0.1:PORT", secret = "env:CALLBACK_SECRET" }.
It needs Python 3.9.
"""

import base64
import hmac
import json
import os
import re
import sys
import time
from email.message import Message
from http.server import BaseHTTPRequestHandler, HTTPServer

TOLERANCE_SECONDS = 300
MAX_BODY_BYTES = 32 << 20


def verify(secret: str, headers: Message, body: bytes) -> bool:
    """Checks a Standard Webhooks signature. The body must be the bytes as they came."""
    key = secret.encode()
    if secret.startswith("whsec_"):
        key = base64.b64decode(secret.removeprefix("whsec_") + "==")
    timestamp = headers.get("webhook-timestamp", "")
    if not re.fullmatch("[0-9]{1,12}", timestamp) or abs(time.time() - int(timestamp)) > TOLERANCE_SECONDS:
        return False
    signed = f"{headers.get('webhook-id', '')}.{timestamp}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
    return any(hmac.compare_digest(expected, given.encode()) for given in headers.get("webhook-signature", "").split())


class Receiver(BaseHTTPRequestHandler):
    timeout = 30
    # A reply may come twice. A real back end stores its id in the transaction that acts on it.
    seen: set[str] = set()

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch("[0-9]{1,12}", length) or int(length) > MAX_BODY_BYTES:
            self.send_error(413)
            return
        body = self.rfile.read(int(length))
        if not verify(os.environ["CALLBACK_SECRET"], self.headers, body):
            self.send_error(401)
            return
        reply = json.loads(body)
        if reply["delivery_id"] not in self.seen:
            self.seen.add(reply["delivery_id"])
            print(reply["outcome"], json.dumps(reply.get("text", "")), flush=True)
        self.send_response(204)  # Belay sends it again until it gets a 2xx
        self.end_headers()


if __name__ == "__main__":
    if len(sys.argv) != 2 or not os.environ.get("CALLBACK_SECRET"):
        sys.exit(__doc__)
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver)
    print(f"Listening on http://127.0.0.1:{server.server_port} for replies.", file=sys.stderr, flush=True)
    server.serve_forever()
