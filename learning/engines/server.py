"""The engine for OpenAI-compatible servers, vLLM first: bounded, over replicas, with retries."""

import asyncio
import os
import queue
import random
import re
import threading
import time
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec

from learning.engines.interface import EngineError, Reply, Request, fill_greedy, refuse_as_too_long
from learning.engines.responses import ChatResponse, read_refusal
from learning.types import Completion, Model

CONCURRENCY = 256
"""Samples in flight on each replica, which is vLLM's default batch. MISSTEP_CONCURRENCY changes it."""

PAUSES = (0.25, 0.5, 1, 2, 4, 8, 15, 30, 30, 30, 60, 60, 60)
"""Seconds before each retry: five minutes in all, for a large model's server to come back."""

FIRST_CONTACT_RETRIES = 5
TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=3600)
TOP_UP_STRIDE = 1 << 16
_PASSING = {408, 409, 425, 429, 500, 502, 503, 504, 529}


class _Passing(Exception):
    """A failure that another try may not meet."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


class _Response(NamedTuple):
    status: int
    text: str
    retry_after: str


@dataclass(eq=False)
class _Replica:
    url: str
    proxy: str | None
    load: int = 0
    resting_until: float = 0
    adapter_loads: int = 0
    loading: asyncio.Lock = field(default_factory=asyncio.Lock)


def served_name(model: Model) -> str:
    """Each adapter has a name of its own, so a server that lost it refuses where it would answer wrongly."""
    if not model.adapter:
        return model.name
    return "misstep-" + blake2b(f"{model.name}\0{model.adapter}".encode(), digest_size=8).hexdigest()


class ServerEngine:
    """Requests run on a thread of their own, so the servers stay busy while the caller stores replies."""

    def __init__(self, model: Model, concurrency: int | None = None, pauses: tuple[float, ...] = PAUSES):
        self._model, self._pauses = model, pauses
        self._replicas = [_find_replica(url) for url in model.endpoints]
        self._slots = (concurrency or _configured_concurrency()) * len(self._replicas)
        self.capacity = 2 * self._slots
        if not (model.api_key.isascii() and model.api_key.isprintable()):
            raise EngineError("The API key holds a line break or a character outside ASCII.")
        self._headers = {"Content-Type": "application/json"}
        if model.api_key:
            self._headers["Authorization"] = f"Bearer {model.api_key.strip()}"
        self._most_choices = self._slots
        self._answered = False
        self._free, self._door = asyncio.Semaphore(self._slots), asyncio.Lock()
        self._finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._session = asyncio.run_coroutine_threadsafe(self._open_session(), self._loop).result()

    def submit(self, request: Request) -> None:
        future = asyncio.run_coroutine_threadsafe(self._answer(request), self._loop)
        future.add_done_callback(self._finished.put)

    def collect(self) -> list[Reply]:
        futures = [self._finished.get()]
        futures += [self._finished.get() for _ in range(self._finished.qsize())]
        replies = [future.result() for future in futures if not future.exception()]
        failed = [future for future in futures if future.exception()]
        if not replies:
            raise failed[0].exception()
        # Replies that were paid for go out first; the failure is raised by the next call.
        for future in failed:
            self._finished.put(future)
        return replies

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _open_session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), headers=self._headers, timeout=TIMEOUT
        )

    async def _hang_up(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._session.close()

    async def _answer(self, request: Request) -> Reply:
        completions: list[Completion] = []
        prompt_tokens = calls = 0
        limit: int | None = request.sampling.max_tokens
        while missing := request.n - len(completions):
            # vLLM refuses to draw several greedy samples.
            n = min(missing, self._most_choices) if request.sampling.temperature else 1
            body = {
                "model": served_name(self._model),
                "messages": request.messages,
                "n": n,
                "seed": request.seed + len(completions) + calls * TOP_UP_STRIDE,
                "temperature": request.sampling.temperature,
                "top_p": request.sampling.top_p,
            } | ({"max_tokens": limit} if limit else {})
            answer = await self._send(body)
            if answer == "too_many_choices":
                self._most_choices = 1
            elif answer == "no_room" and limit:
                # The prompt may fit with a shorter output. Without a limit, the server uses what is left.
                limit = None
            elif not isinstance(answer, ChatResponse):
                return refuse_as_too_long(request)
            else:
                new = answer.completions(request.sampling.max_tokens)[:n]
                completions += new if request.sampling.temperature else fill_greedy(new, missing)
                prompt_tokens += answer.prompt_tokens
                calls += 1
        return Reply(request, completions, prompt_tokens)

    async def _send(self, body: dict[str, Any]) -> ChatResponse | str:
        async with self._door:
            for _ in range(body["n"]):
                await self._free.acquire()
        try:
            return await self._retry(body)
        finally:
            for _ in range(body["n"]):
                self._free.release()

    async def _retry(self, body: dict[str, Any]) -> ChatResponse | str:
        failures = 0
        while True:
            now = time.monotonic()
            replica = min(self._replicas, key=lambda one: (max(one.resting_until, now), one.load))
            replica.load += body["n"]
            try:
                return await self._chat(replica, body)
            except _Passing as failure:
                # An address that has never answered is more likely mistyped than restarting.
                if failures >= len(self._pauses[: None if self._answered else FIRST_CONTACT_RETRIES]):
                    raise self._error(replica, f"failed {failures + 1} times in a row: {failure}") from None
                pause = max(self._pauses[failures] * random.uniform(0.75, 1.25), failure.wait)
                replica.resting_until = time.monotonic() + max(pause, 5)
                failures += 1
            finally:
                replica.load -= body["n"]
            await asyncio.sleep(pause)

    async def _chat(self, replica: _Replica, body: dict[str, Any]) -> ChatResponse | str:
        if self._model.adapter and not replica.adapter_loads:
            await self._load_adapter(replica, 0)
        loads = replica.adapter_loads
        response = await self._post(replica, "chat/completions", body)
        if response.status == 404 and self._model.adapter:
            await self._load_adapter(replica, loads)
            raise _Passing("it lost the adapter")
        if response.status != 200:
            return self._read_failure(replica, response, body["n"])
        try:
            answer = ChatResponse.read(response.text)
        except ValueError as error:
            raise self._error(replica, f"did not answer with a chat completion: {error}") from None
        if self._model.adapter and answer.model != body["model"]:
            raise self._error(replica, f"answered as {answer.model!r}, not as the adapter {body['model']}.")
        if not answer.completions(0):
            raise _Passing("it returned no finished choice")
        return answer

    def _read_failure(self, replica: _Replica, response: _Response, n: int) -> str:
        message = response.text
        reason = read_refusal(message)
        if response.status in (400, 413, 422, 500) and reason and (n > 1 or reason != "too_many_choices"):
            return reason
        _raise_if_passing(response)
        if response.status in (401, 403):
            # The body is left out: some servers quote part of the key in it.
            raise self._error(replica, f"refused the API key ({response.status}).")
        hint = f" Does it serve {self._model.name!r}, and end in /v1?" if response.status == 404 else ""
        raise self._error(replica, f"answered {response.status}: {message}", hint)

    async def _load_adapter(self, replica: _Replica, loads_seen: int) -> None:
        async with replica.loading:
            if replica.adapter_loads > loads_seen:
                return
            body = {"lora_name": served_name(self._model), "lora_path": self._model.adapter}
            response = await self._post(replica, "load_lora_adapter", body)
            if response.status != 200 and "already been loaded" not in response.text:
                if response.status != 500:
                    _raise_if_passing(response)
                raise self._error(
                    replica,
                    f"could not load {self._model.adapter} ({response.status}): {response.text}",
                    " vLLM needs --enable-lora, a large enough --max-lora-rank, "
                    "VLLM_ALLOW_RUNTIME_LORA_UPDATING=1, and that folder at the same path.",
                )
            replica.adapter_loads += 1

    async def _post(self, replica: _Replica, route: str, body: dict[str, Any]) -> _Response:
        try:
            # No redirect is followed, so prompts and keys go only where the admin said.
            async with self._session.post(
                f"{replica.url}/{route}",
                data=msgspec.json.encode(body),
                proxy=replica.proxy,
                allow_redirects=False,
            ) as response:
                text = await response.text("utf-8", errors="replace")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _Passing(str(error) or type(error).__name__) from None
        self._answered = True
        return _Response(response.status, text, response.headers.get("Retry-After", ""))

    def _error(self, replica: _Replica, problem: str, hint: str = "") -> EngineError:
        if key := self._model.api_key.strip():
            problem = problem.replace(key, "[key]")
        return EngineError(f"The endpoint {replica.url} {' '.join(problem.split())[:600]}{hint}")


def _raise_if_passing(response: _Response) -> None:
    if response.status in _PASSING:
        wait = min(int(response.retry_after), 120) if response.retry_after.isdecimal() else 0
        raise _Passing(f"{response.status} {response.text}", wait)


def _find_replica(url: str) -> _Replica:
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[^\s?#]*)?", url):
        raise EngineError("An endpoint is an address such as http://host:8000/v1, with no password or query.")
    parts = urlsplit(url)
    direct = parts.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(parts.netloc)
    return _Replica(url.rstrip("/"), None if direct else getproxies().get(parts.scheme))


def _configured_concurrency() -> int:
    value = os.environ.get("MISSTEP_CONCURRENCY", str(CONCURRENCY))
    if not value.isdecimal() or not 1 <= int(value) <= 4096:
        raise EngineError(f"MISSTEP_CONCURRENCY is {value!r}. It must be a whole number from 1 to 4096.")
    return int(value)
