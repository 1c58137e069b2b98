"""An OpenAI-compatible server on loopback, whose faults a test chooses."""

import json
import threading
import time
from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from made_runs import spelled

PROMPT_TOKENS, COMPLETION_TOKENS = 100, 2
DROP = object()  # closes the connection without a reply


def sentences(count):
    """One in five is embodied."""
    return [f"My {'knee ached' if n % 5 else 'heart raced'} at {spelled(n)}." for n in range(count)]


def busiest(times, seconds):
    """The most of these sorted times in any span of that length."""
    return max(bisect_left(times, moment + seconds) - index for index, moment in enumerate(times))


@dataclass(frozen=True)
class Call:
    number: int
    attempt: int  # for this prompt, from 1
    time: float
    path: str
    authorization: str
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


@dataclass(frozen=True)
class Http:
    status: int
    body: dict | str = "Trouble"
    headers: dict = field(default_factory=dict)


def says(text, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": COMPLETION_TOKENS}
    return Http(200, {"choices": [choice], "usage": usage})


def error(status, message="Trouble", headers=None, **fields):
    return Http(status, {"error": {"message": message, **fields}}, headers or {})


class FakeServer(ThreadingHTTPServer):
    """`respond` takes a `Call`, and gives `Http`, `DROP`, or None for the right answer."""

    request_queue_size = 1024

    def __init__(self, respond=lambda call: None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.calls, self.attempts = respond, [], Counter()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.released, self.lock = threading.Event(), threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def hang(self):
        self.released.wait()
        return DROP

    def repeats(self):
        return {prompt for prompt, times in self.attempts.items() if times > 1}

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self):
        with suppress(ConnectionError):  # the client was killed, or gave up
            super().handle()

    def do_POST(self):
        server, length = self.server, int(self.headers["Content-Length"])
        if len(sent := self.rfile.read(length)) < length:
            raise ConnectionError
        body = json.loads(sent)
        prompt = body["messages"][-1]["content"]
        with server.lock:
            server.attempts[prompt] += 1
            number, attempt = len(server.calls) + 1, server.attempts[prompt]
            call = Call(number, attempt, time.monotonic(), self.path, self.headers["Authorization"], body)
            server.calls.append(call)
        response = server.respond(call) or says("Yes." if "heart raced" in prompt else "No.")
        if response is DROP:
            raise ConnectionError
        content = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        self.send_response(response.status)
        for name, value in {"Content-Length": len(content), **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
