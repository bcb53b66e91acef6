"""DAPO on TRL's GRPO trainer, which has the token-level loss and clip-higher but no dynamic sampling.

Departures from the DAPO paper:
- Prompts are drawn afresh for each generation, not in epochs, so a set smaller than a batch still trains.
- A batch that is still short after the last refill is filled by repeating its groups.
- When no group of any refill has a signal, training ends there and keeps what it has learned.
"""

import random
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path
from pkgutil import resolve_name
from statistics import fmean
from typing import Any, NamedTuple

from accelerate.utils import gather_object
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer
from trl.rewards import get_soft_overlong_punishment

from learning.engines.loading import encode_prompt, prefilled_thinking
from learning.training.runs import NoSignal, ReinforcedRun, write_whole
from learning.types import Completion


class Rollout(NamedTuple):
    question: int
    completion: Completion
    outcome: float
    tokens: list[int]
    sampling_logps: Any
    sampling_mask: Any


def outcome(outcome: list[float], **_: Any) -> list[float]:
    """The reward that dynamic sampling has already worked out."""
    return outcome


class DapoTrainer(GRPOTrainer):
    """TRL sees each prompt as its question's position, and trains on the groups that are chosen here."""

    def __init__(self, run: ReinforcedRun, prompts: dict[int, list[int]], *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.run, self.prompts = run, prompts
        self.reward = resolve_name(run.reward)
        self.opening = prefilled_thinking(self.processing_class)
        self.chosen: list[Rollout] = []

    def _generate_and_score_completions(self, inputs: Any) -> dict[str, Any]:
        self.chosen = self._own_share(self._sample_dynamically())
        rows = [{"prompt": str(rollout.question), "outcome": rollout.outcome} for rollout in self.chosen]
        return super()._generate_and_score_completions(rows)

    def _generate(self, prompts: list[str]) -> tuple[Any, ...]:
        """Hand TRL the chosen rollouts, so that it spends no forward pass on a flat group."""
        questions, completions, _, tokens, logps, masks = map(list, zip(*self.chosen, strict=True))
        prompt_tokens, texts = [self.prompts[q] for q in questions], [one.text for one in completions]
        from_vllm = (None if column[0] is None else column for column in (logps, masks))
        return prompt_tokens, tokens, None, texts, *from_vllm, {}, None

    def _tokenize_prompts(self, prompts: list[str]) -> tuple[list[list[int]], None]:
        return [self.prompts[int(prompt)] for prompt in prompts], None

    def _sample_dynamically(self) -> list[Rollout]:
        """A batch of groups whose outcomes differ. Every rank sees all groups, so all refill equally often."""
        settings = self.run.settings.dapo
        draw = random.Random(f"{self.run.settings.seed} {self.state.global_step}")
        questions = cycle(draw.sample(list(self.prompts), len(self.prompts)))
        drawn: list[list[Rollout]] = []
        for _ in range(settings.most_batches):
            drawn += self._sample_groups(list(islice(questions, settings.generation_batch)))
            kept = [group for group in drawn if len({rollout.outcome for rollout in group}) > 1]
            if len(kept) >= settings.generation_batch:
                break
        rollouts = [rollout for group in drawn for rollout in group]
        self._keep(rollouts)
        if not kept:
            raise NoSignal(self._explain_flatness(rollouts))
        metrics = self._metrics["train"]
        metrics["sampled_tokens"].append(sum(len(rollout.tokens) for rollout in rollouts))
        metrics["kept_share"].append(len(kept) / len(drawn))
        metrics["sampled_reward"].append(fmean(rollout.outcome for rollout in rollouts))
        return [rollout for group in islice(cycle(kept), settings.generation_batch) for rollout in group]

    def _sample_groups(self, questions: list[int]) -> Iterator[list[Rollout]]:
        size = self.num_generations
        own = self._own_share([question for question in questions for _ in range(size)])
        _, tokens, _, _, logps, masks, *_ = super()._generate(list(map(str, own)))
        nothing = [None] * len(own)
        rollouts = gather_object(list(map(self._judge, own, tokens, logps or nothing, masks or nothing)))
        return (rollouts[start : start + size] for start in range(0, len(rollouts), size))

    def _judge(self, question: int, tokens: list[int], logps: Any, mask: Any) -> Rollout:
        stopped = tokens[-1] in self.eos_token_ids
        text = self.processing_class.decode(tokens[: len(tokens) - stopped], skip_special_tokens=False)
        completion = Completion(self.opening + text, "stop" if stopped else "truncated", len(tokens))
        reward = self.reward(completion, **self.run.questions[question].target)
        return Rollout(question, completion, reward, tokens, logps, mask)

    def _own_share(self, rows: list[Any]) -> list[Any]:
        size = len(rows) // self.accelerator.num_processes
        return rows[self.accelerator.process_index * size :][:size]

    def _keep(self, rollouts: list[Rollout]) -> None:
        if self.run.keep_rollouts and self.accelerator.is_main_process:
            rows = [
                {"question": one.question, "text": one.completion.text, "finish": one.completion.finish}
                for one in rollouts
            ]
            # By step, so that a resumed run replaces what it samples again.
            write_whole(Path(self.run.folder, f"rollouts-{self.state.global_step:08}.json"), rows)

    def _explain_flatness(self, rollouts: list[Rollout]) -> str:
        cut = sum(rollout.completion.finish == "truncated" for rollout in rollouts)
        return (
            f"There is no learning signal: in each of {len(rollouts) // self.num_generations:,} groups, every "
            f"sample earned the same reward (mean {fmean(rollout.outcome for rollout in rollouts):.2f})."
        ) + (f" {cut:,} samples were cut off at {self.max_completion_length:,} tokens." if cut else "")


def build_dapo(
    run: ReinforcedRun, load: Callable[[], Any], tokenizer: Any, limit: int, shared: dict[str, Any]
) -> tuple[DapoTrainer, int]:
    """The trainer, and how many prompts leave room for a whole completion within `limit` tokens."""
    settings, hardware = run.settings.dapo, run.settings.hardware
    longest = min(run.sampling.max_tokens, limit * 3 // 4)
    encoded = (encode_prompt(tokenizer, question.messages) for question in run.questions)
    prompts = {position: tokens for position, tokens in enumerate(encoded) if len(tokens) + longest <= limit}
    if not prompts:
        raise NoSignal(
            f"None of the {len(run.questions):,} prompts leaves {longest:,} tokens for an answer "
            f"within the training limit of {limit:,}."
        )
    passes = run.settings.count_accumulation(
        settings.optimization_batch * settings.samples, settings.micro_batch
    )
    arguments = GRPOConfig(
        **shared,
        max_steps=settings.steps,
        logging_steps=1,
        learning_rate=settings.learning_rate,
        lr_scheduler_type="constant",
        per_device_train_batch_size=settings.micro_batch,
        gradient_accumulation_steps=passes,
        # Several updates for each generation, without which the ratio stays at 1 and is never clipped.
        steps_per_generation=passes * settings.generation_batch // settings.optimization_batch,
        num_generations=settings.samples,
        max_completion_length=longest,
        temperature=settings.temperature,
        loss_type="dapo",
        epsilon=settings.clip_low,
        epsilon_high=settings.clip_high,
        beta=0.0,
        disable_dropout=True,
        use_vllm=hardware.vllm,
        # Never server mode, which would overwrite the weights of a server that others score with.
        vllm_mode="colocate",
        vllm_enable_sleep_mode=hardware.vllm,
        vllm_gpu_memory_utilization=hardware.vllm_memory,
        vllm_tensor_parallel_size=hardware.tensor_parallel,
        vllm_max_model_length=limit,
        # TRL's default masks a whole sequence by the product of its ratios, which silences long ones.
        vllm_importance_sampling_mode="token_truncate",
    )
    rewards = [outcome]
    if soft := round(longest * settings.overlong_share):
        rewards.append(get_soft_overlong_punishment(longest, soft))
    placeholders = Dataset.from_dict({"prompt": [""] * settings.generation_batch})
    trainer = DapoTrainer(
        run, prompts, load(), rewards, arguments, train_dataset=placeholders, processing_class=tokenizer
    )
    return trainer, len(prompts)
