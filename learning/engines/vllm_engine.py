"""vLLM on this machine's GPUs. Closing it ends vLLM's core process, which frees them for training."""

import json
import os
from itertools import count
from pathlib import Path
from typing import Any

from learning.engines.interface import EngineError, Reply, Request, fill_greedy, refuse_as_too_long
from learning.engines.loading import encode_prompt, load_tokenizer, prefilled_thinking
from learning.types import Completion, Model

LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)


class VllmEngine:
    """Requests join vLLM's running batch one by one, where `LLM.generate` would wait for a whole list."""

    def __init__(self, model: Model) -> None:
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        # A process of its own gives back every byte when it ends, and CUDA does not survive a fork.
        os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "1"
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
        from vllm import EngineArgs, LLMEngine
        from vllm.lora.request import LoRARequest

        self._tokenizer = load_tokenizer(model)
        self._opening = prefilled_thinking(self._tokenizer)
        self._adapter = LoRARequest("adapter", 1, model.adapter) if model.adapter else None
        try:
            self._vllm = LLMEngine.from_engine_args(EngineArgs(**engine_arguments(model)))
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise EngineError(
                f"vLLM could not start {model.name}: {error} MISSTEP_VLLM_ARGS sets its options, and "
                "MISSTEP_ENGINE=transformers does without it."
            ) from error
        self._context = self._vllm.model_config.max_model_len
        self.capacity = 2 * self._vllm.vllm_config.scheduler_config.max_num_seqs
        self._names = map(str, count())
        self._running: dict[str, Request] = {}
        self._refused: list[Reply] = []

    def submit(self, request: Request) -> None:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        prompt, sampling = encode_prompt(self._tokenizer, request.messages), request.sampling
        if len(prompt) >= self._context:
            self._refused.append(refuse_as_too_long(request))
            return
        params = SamplingParams(
            n=request.n if sampling.temperature else 1,
            seed=request.seed,
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            max_tokens=min(sampling.max_tokens, self._context - len(prompt)),
            skip_special_tokens=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
        )
        name = next(self._names)
        self._vllm.add_request(name, {"prompt_token_ids": prompt}, params, lora_request=self._adapter)
        self._running[name] = request

    def collect(self) -> list[Reply]:
        replies, self._refused = self._refused, []
        while not replies:
            replies = [self._read(output) for output in self._vllm.step() if output.finished]
        return replies

    def close(self) -> None:
        self._vllm.engine_core.shutdown()

    def _read(self, output: Any) -> Reply:
        request = self._running.pop(output.request_id)
        completions = []
        for one in sorted(output.outputs, key=lambda one: one.index):
            if one.finish_reason in ("abort", "error"):
                raise RuntimeError(f"vLLM ended a request with {one.finish_reason!r}.")
            text = self._opening + one.text.replace("\0", "\ufffd")
            finish = "stop" if one.finish_reason == "stop" else "truncated"
            completions.append(Completion(text, finish, len(one.token_ids)))  # type: ignore[arg-type]
        return Reply(request, fill_greedy(completions, request.n), len(output.prompt_token_ids))


def engine_arguments(model: Model) -> dict[str, Any]:
    """Ours, overridden by the JSON object in MISSTEP_VLLM_ARGS."""
    arguments = {
        "model": model.name,
        "trust_remote_code": False,
        "load_format": "safetensors",
        # The longest context that fits in memory, where vLLM's default is to fail if the model's does not.
        "max_model_len": -1,
        "disable_log_stats": True,
    }
    if model.adapter:
        rank = json.loads((Path(model.adapter) / "adapter_config.json").read_bytes())["r"]
        allowed = min((one for one in LORA_RANKS if one >= rank), default=rank)
        arguments |= {"enable_lora": True, "max_lora_rank": allowed}
    return arguments | json.loads(os.environ.get("MISSTEP_VLLM_ARGS") or "{}")
