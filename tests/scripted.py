"""A scripted model, behind the real engine interface or behind HTTP as an OpenAI-compatible server.

A script is `script(prompt_text, seed) -> str | Completion`. Each sample of a prompt has a seed of its own.
"""

import json
import random
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from learning.engines import Reply
from learning.types import Completion, Model


def boxed(verdict):
    return "No idea." if verdict is None else f"Checked each step. \\boxed{{{verdict}}}"


def _run(script, messages, seed):
    output = script("\n".join(message["content"] for message in messages), seed)
    return output if isinstance(output, Completion) else Completion(output, "stop", len(output.split()))


class ScriptedEngine:
    """Answers a few of its requests at a time, in shuffled order, as a busy server would."""

    def __init__(self, script, capacity=64, order=0):
        self.script, self.capacity = script, capacity
        self.requests, self.waiting = [], []
        self.random = random.Random(order)

    @property
    def samples(self):
        return sum(request.n for request in self.requests)

    def submit(self, request):
        self.requests.append(request)
        self.waiting.append(request)

    def collect(self):
        assert self.waiting, "collect() would wait for ever"
        self.random.shuffle(self.waiting)
        cut = len(self.waiting) // 2
        self.waiting, ready = self.waiting[:cut], self.waiting[cut:]
        return [
            Reply(one, [_run(self.script, one.messages, one.seed + i) for i in range(one.n)], 10)
            for one in ready
        ]


class MockServer(ThreadingHTTPServer):
    """Behaves as vLLM does. Set `intercept(path, body) -> (status, reply) | None` to make it misbehave."""

    request_queue_size = 1024

    def __init__(self, script, name, key):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.name, self.key = script, name, key
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.model = Model(name, endpoints=(self.url,), api_key=key)
        self.adapters, self.requests = {}, []
        self.intercept = lambda path, body: None

    @property
    def samples(self):
        return sum(body["n"] for body in self.requests)

    def handle_error(self, request, client_address):
        """A client that hangs up is no news."""

    def answer(self, path, body):
        if path == "/v1/load_lora_adapter":
            if body["lora_name"] in self.adapters:
                return 400, _error(f"The lora adapter '{body['lora_name']}' has already been loaded.")
            self.adapters[body["lora_name"]] = body["lora_path"]
            return 200, "Success"
        if path != "/v1/chat/completions" or body["model"] not in (self.name, *self.adapters):
            return 404, _error(f"The model `{body.get('model')}` does not exist.")
        if body["n"] > 1 and body["temperature"] == 0:
            return 400, _error("n must be 1 when using greedy sampling")
        self.requests.append(body)
        outputs = self.generate(body)
        if outputs[0].finish == "too_long":
            return 400, _error("This model's maximum context length is 2048 tokens.")
        choices = [
            {
                "index": i,
                "message": {"role": "assistant", "content": output.text},
                "finish_reason": "stop" if output.finish == "stop" else "length",
            }
            for i, output in enumerate(outputs)
        ]
        usage = {"prompt_tokens": 10, "completion_tokens": sum(output.tokens for output in outputs)}
        return 200, {"model": body["model"], "choices": choices, "usage": usage}

    def generate(self, body):
        return [_run(self.script, body["messages"], body["seed"] + i) for i in range(body["n"])]


def _error(message):
    return {"error": {"message": message}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._reply(200, {"data": [{"id": name} for name in (self.server.name, *self.server.adapters)]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._reply(*(self.server.intercept(self.path, body) or self._authorized(body)))

    def _authorized(self, body):
        if self.server.key and self.headers["Authorization"] != f"Bearer {self.server.key}":
            return 401, _error(f"Incorrect key: {self.headers['Authorization']}")
        return self.server.answer(self.path, body)

    def _reply(self, status, reply):
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def mock_server(script, name="scripted", key="", server_class=MockServer):
    """Yields a running server: `.url`, `.model`, `.requests`, `.samples`, `.adapters`, `.intercept`."""
    with server_class(script, name, key) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
