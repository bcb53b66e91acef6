"""Check both vLLM engines against vLLM's own code, on a machine with no GPU.

Run it with a Python that can import the pinned vLLM. Nothing is generated: the server engine's requests go
through vLLM's real validation, and the in-process engine drives a real `LLMEngine` whose core is scripted.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from unittest import mock

import httpx
from msgspec.structs import replace

from learning.engines import EngineError, complete, open_engine
from learning.engines.loading import encode_prompt, load_network, load_tokenizer
from learning.engines.vllm_engine import VllmEngine
from learning.prompts import render_prompt
from learning.types import Model, Sampling, Solution, Verifier
from tests.programs import free_port, wait_for
from tests.scripted import mock_server

MODEL = Model("HuggingFaceTB/SmolLM2-135M-Instruct")
PROMPT = render_prompt(Verifier(MODEL), Solution("What is 2 + 3?", ("2 + 3 = 6", "The answer is 6.")))
TOO_LONG = [{"role": "user", "content": "word " * 9000}]
os.environ |= {"VLLM_TARGET_DEVICE": "cpu", "VLLM_NO_USAGE_STATS": "1", "VLLM_LOGGING_LEVEL": "ERROR"}


def check(claim, holds):
    print("ok    " if holds else "FAILED", claim, flush=True)
    if not holds:
        sys.exit(1)


def ask(engine, messages=PROMPT, n=3, **sampling):
    return next(complete(engine, [(0, messages)], Sampling(**sampling), n))[1]


def check_requests(tokenizer):
    address = f"http://127.0.0.1:{(port := free_port())}"
    command = ["-m", "vllm.entrypoints.cli.main", "launch", "render", MODEL.name, "--host", "127.0.0.1"]
    rendered = []

    def validate(path, body):
        response = httpx.post(f"{address}{path}/render", json=body, timeout=60)
        rendered.append(response.json())
        return None if response.is_success else (response.status_code, response.json())

    def is_up():
        assert vllm.poll() is None, "vLLM's render server ended"
        with suppress(httpx.TransportError):
            return httpx.get(f"{address}/health").is_success

    with subprocess.Popen([sys.executable, *command, "--port", str(port)], stdout=subprocess.DEVNULL) as vllm:
        try:
            wait_for(is_up, 600)
            with (
                mock_server(lambda prompt, seed: "text", MODEL.name) as relay,
                open_engine(relay.model) as engine,
            ):
                relay.intercept = validate
                check(
                    "a request for 3 samples is valid", len(ask(engine, max_tokens=99)) == len(rendered) + 2
                )
                params = rendered[0]["sampling_params"]
                sent = {
                    name: relay.requests[0][name]
                    for name in ("n", "seed", "temperature", "top_p", "max_tokens")
                }
                check("its settings arrive as sent", {name: params[name] for name in sent} == sent)
                check(
                    "its tokens are training's", rendered[0]["token_ids"] == encode_prompt(tokenizer, PROMPT)
                )
                check("greedy requests are valid", len(ask(engine, temperature=0, max_tokens=9)) == 3)
                check("a limit past the context is lowered", ask(engine, max_tokens=8192)[0].finish == "stop")
                check("a prompt past the context is too long", ask(engine, TOO_LONG)[0].finish == "too_long")
                refusal = ""
                try:
                    with open_engine(replace(relay.model, name="unknown")) as stranger:
                        ask(stranger)
                except EngineError as error:
                    refusal = str(error)
                check("an unknown model is an error", "404" in refusal)
        finally:
            vllm.terminate()


def check_adapter_request():
    from vllm.entrypoints.serve.lora.protocol import LoadLoRAAdapterRequest

    loads = []
    with mock_server(lambda prompt, seed: "text") as server:
        server.intercept = lambda path, body: loads.append(body) if path.endswith("adapter") else None
        with open_engine(replace(server.model, adapter="/adapters/v2")) as engine:
            ask(engine)
    check(
        "the request to load an adapter is valid",
        LoadLoRAAdapterRequest(**loads[0]).lora_path == "/adapters/v2",
    )


def check_in_process(tokenizer):
    from peft import LoraConfig, get_peft_model
    from vllm.v1.engine import EngineCoreOutput, EngineCoreOutputs, FinishReason
    from vllm.v1.engine.core_client import EngineCoreClient, SyncMPClient

    core, requests, waiting = mock.create_autospec(SyncMPClient, instance=True), [], []

    def add_request(request):
        requests.append(replace(request))
        waiting.append(requests[-1])

    def finish_the_newest():
        request = waiting.pop()
        tokens = [*tokenizer.encode(f"seed {request.sampling_params.seed}"), tokenizer.eos_token_id]
        return EngineCoreOutputs(
            outputs=[EngineCoreOutput(request.request_id, tokens, finish_reason=FinishReason.STOP)]
        )

    core.add_request.side_effect, core.get_output.side_effect = add_request, finish_the_newest
    core.get_supported_tasks.return_value = ("generate",)
    with (
        tempfile.TemporaryDirectory() as adapter,
        mock.patch.object(EngineCoreClient, "make_client", return_value=core),
    ):
        get_peft_model(load_network(MODEL), LoraConfig(r=24)).save_pretrained(adapter)
        with closing(VllmEngine(replace(MODEL, adapter=adapter))) as engine:
            outputs = ask(engine)
            first = requests[0].sampling_params.seed
            check(
                "samples return in order",
                [one.text for one in outputs] == [f"seed {first + i}" for i in range(3)],
            )
            check(
                "their tokens are training's",
                requests[0].prompt_token_ids == encode_prompt(tokenizer, PROMPT),
            )
            check(
                "they use the adapter", {request.lora_request.lora_path for request in requests} == {adapter}
            )
            check(
                "greedy samples are drawn once", len(ask(engine, temperature=0)) == 3 and len(requests) == 4
            )
            check("a prompt past the context is too long", ask(engine, TOO_LONG)[0].finish == "too_long")
    check("closing shuts the core down", core.shutdown.called)


if __name__ == "__main__":
    import vllm

    tokenizer = load_tokenizer(MODEL)
    print(f"vLLM {vllm.__version__}, in process:")
    check_in_process(tokenizer)
    print("As a server:")
    check_adapter_request()
    check_requests(tokenizer)
