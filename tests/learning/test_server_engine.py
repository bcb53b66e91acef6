import threading
from contextlib import closing

import pytest
from msgspec.structs import replace

from learning.engines import EngineError, complete, open_engine
from learning.engines.server import ServerEngine, served_name
from learning.types import Completion, Sampling
from tests.scripted import mock_server


@pytest.fixture
def server():
    with mock_server(lambda prompt, seed: f"{prompt} {seed}", key="sk-SECRET") as running:
        yield running


def ask(model, prompts=1, n=1, first=0, concurrency=8, **sampling):
    messages = [(i, [{"role": "user", "content": str(i)}]) for i in range(prompts)]
    with closing(ServerEngine(model, concurrency, pauses=(0.001,) * 3)) as engine:
        answers = dict(complete(engine, messages, Sampling(**sampling), n, first))
    return [completion for i in range(prompts) for completion in answers[i]]


def reply(*choices, **extra):
    return lambda path, body: (200, {"choices": list(choices), **extra})


def test_a_sample_is_the_same_draw_however_requests_are_split(server):
    assert ask(server.model, n=5) == ask(server.model, n=3) + ask(server.model, n=2, first=3)
    with open_engine(server.model) as engine:
        assert isinstance(engine, ServerEngine)


@pytest.mark.parametrize("returned", [5, 1])
def test_missing_choices_are_topped_up_with_unused_seeds(server, returned):
    generate = server.generate
    server.generate = lambda body: generate(body)[:returned]
    texts = [one.text for first in (0, 8) for one in ask(server.model, n=8, first=first)]
    seeds = [body["seed"] + i for body in server.requests for i in range(body["n"])]
    assert len(set(texts)) == 16
    assert len(set(seeds)) == len(seeds)


def test_a_server_that_refuses_several_choices_is_asked_for_one_at_a_time(server):
    refusal = 400, {"error": {"message": "n_cmpl cannot be greater than the number of slots"}}
    server.intercept = lambda path, body: refusal if body["n"] > 1 else None
    assert len({one.text for one in ask(server.model, n=4)}) == 4


def test_greedy_samples_are_drawn_and_paid_for_once(server):
    assert [one.tokens for one in ask(server.model, n=3, temperature=0)] == [2, 0, 0]


@pytest.mark.parametrize("status", [429, 503])
def test_a_passing_failure_is_retried_but_not_for_ever(server, status):
    failures = [(status, "busy")] * 3
    server.intercept = lambda path, body: failures.pop() if failures else None
    assert len(ask(server.model)) == 1
    failures += [(status, "busy")] * 5
    with pytest.raises(EngineError, match=f"failed 4 times in a row: {status}"):
        ask(server.model)


def test_replicas_share_the_work_and_cover_for_one_that_drops_connections(server):
    with mock_server(server.script) as other:
        both = replace(server.model, endpoints=(server.url, other.url))
        expected = ask(both, prompts=20)
        assert server.requests
        assert other.requests
        other.intercept = lambda path, body: 1 / 0
        assert ask(both, prompts=20) == expected


def test_no_more_samples_are_in_flight_than_the_bound(server):
    together, in_flight, peaks = threading.Barrier(2, timeout=60), [], []

    def script(prompt, seed):
        in_flight.append(seed)
        together.wait()
        peaks.append(len(in_flight))
        in_flight.remove(seed)
        return "done"

    server.script = script
    ask(server.model, prompts=20, n=2, concurrency=4)
    assert max(peaks) == 2


def test_an_adapter_is_loaded_again_after_a_restart_and_the_base_never_answers(server):
    v1, v2 = (replace(server.model, adapter=f"/models/{name}") for name in ("v1", "v2"))
    ask(v1)
    server.requests.clear()

    def restart_once(path, body):
        if len(server.requests) == 3 and served_name(v1) in server.adapters:
            server.adapters.clear()

    server.intercept = restart_once
    assert len(ask(v2, prompts=6, concurrency=1)) == 6
    assert server.adapters == {served_name(v2): "/models/v2"}
    assert {body["model"] for body in server.requests} == {served_name(v2)}
    assert len(ask(v2)) == 1


@pytest.mark.parametrize(
    ("route", "answer", "cause"),
    [
        ("load_lora_adapter", (404, "Not Found"), "VLLM_ALLOW_RUNTIME_LORA_UPDATING"),
        ("completions", (200, {"model": "base", "choices": []}), "answered as 'base'"),
    ],
)
def test_a_server_that_cannot_serve_the_adapter_fails_the_work(server, route, answer, cause):
    server.intercept = lambda path, body: answer if path.endswith(route) else None
    with pytest.raises(EngineError, match=cause):
        ask(replace(server.model, adapter="/models/v2"))


@pytest.mark.parametrize(
    ("message", "finish", "expected"),
    [
        ({"reasoning": "a", "content": "b"}, "stop", ("<think>a</think>b", "stop")),
        ({"reasoning_content": "a", "content": None}, "length", ("<think>a</think>", "truncated")),
        ({"content": "a</think>b"}, "content_filter", ("a</think>b", "truncated")),
        ({"content": "a\0b\ud83d"}, "stop", ("a\ufffdb\ufffd", "stop")),
    ],
)
def test_every_dialect_of_reasoning_arrives_inline(server, message, finish, expected):
    server.intercept = reply({"message": message, "finish_reason": finish})
    (completion,) = ask(server.model)
    assert (completion.text, completion.finish) == expected


def test_only_a_prompt_that_leaves_no_room_at_all_is_too_long(server):
    refusal = 400, {"error": {"message": "This model's maximum context length is 2048 tokens."}}
    server.intercept = lambda path, body: refusal if "max_tokens" in body else None
    server.script = lambda prompt, seed: Completion("", "too_long", 0) if prompt == "1" else "fits"
    assert [one.finish for one in ask(server.model, prompts=3)] == ["stop", "too_long", "stop"]


@pytest.mark.parametrize(
    ("change", "answer", "cause"),
    [
        ({"api_key": "sk-SECRET-old"}, None, "refused the API key"),
        ({"api_key": "sk-SECRET\nx"}, None, "line break"),
        ({}, (400, "bad header sk-SECRET"), r"bad header \[key\]"),
        ({"name": "typo"}, None, "Does it serve 'typo'"),
        ({}, (200, "<html>"), "did not answer with a chat completion"),
        ({"endpoints": ("127.0.0.1/v1",)}, None, "such as http://"),
    ],
)
def test_a_refusal_names_its_cause_and_never_the_key(server, change, answer, cause):
    server.intercept = lambda path, body: answer
    with pytest.raises(EngineError, match=cause) as caught:
        ask(replace(server.model, **change))
    assert "SECRET" not in str(caught.value) + repr(server.model)
