import json
import shutil
from itertools import cycle
from pathlib import Path

import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from learning.engines import open_engine
from learning.engines.loading import encode_prompt, load_tokenizer
from learning.practice.task import DIGITS, critique, generate
from learning.prompts import render_prompt
from learning.sampling import verify_all
from learning.training import trainers
from learning.training.encoding import encode_examples
from learning.training.runs import Example, NoSignal, Question, ReinforcedRun, SupervisedRun
from learning.training.settings import change_settings, read_settings
from learning.training.trainers import build_trainer, train, weights_differ
from learning.types import MisstepError, Model, Sampling
from learning.verdicts import parse_verdict
from tests.learning import rewards
from tests.tiny import BRIEF, tiny_verifier

SOLUTIONS = [worked.solution for worked in generate(DIGITS, 12, seed=3)]
OPENS_THINKING = (
    "{{ bos_token }}{% for m in messages %}{{ m.content.split('</think>')[-1] }}"
    "{{ '<turn>' if m.role == 'assistant' else '|' }}{% endfor %}{{ '<think>\n' if add_generation_prompt }}"
)
STRIPS_THINKING = OPENS_THINKING.replace("'<think>\n'", "''")


def settings(**changes):
    return change_settings(read_settings("practice", BRIEF), changes)


def supervised(folder, model=None, **changes):
    verifier = tiny_verifier()
    examples = [Example(render_prompt(verifier, one), critique(DIGITS, one)) for one in SOLUTIONS]
    return SupervisedRun(model or verifier.model, examples, str(folder), settings(**changes))


def reinforced(folder, kinds=("mixed",) * 4, model=None, **changes):
    verifier = tiny_verifier()
    questions = [
        Question(render_prompt(verifier, SOLUTIONS[i]), {"kind": kind}) for i, kind in enumerate(kinds)
    ]
    reward = f"{rewards.__name__}:by_kind"
    return ReinforcedRun(
        model or verifier.model, questions, reward, verifier.sampling, str(folder), settings(**changes)
    )


def generate_batch(run):
    trainer, _ = build_trainer(run)
    trainer.model.train()
    trainer.current_gradient_accumulation_steps = trainer.args.gradient_accumulation_steps
    return trainer, trainer._generate_and_score_completions([])


def loss_at_ratio(run, ratio, advantages):
    """The loss on one generation, in units of one token's, had each token grown `ratio` times as likely."""
    trainer, batch = generate_batch(run)
    batch["old_per_token_logps"] -= torch.tensor(ratio).log()
    batch["advantages"] = advantages(batch["completion_mask"].sum(1).float())
    updates = run.settings.dapo.generation_batch / run.settings.dapo.optimization_batch
    share = trainer.args.gradient_accumulation_steps / trainer.args.steps_per_generation
    assert share == 1 / updates
    return trainer._compute_loss(trainer.model, batch).item() / updates, batch["completion_mask"].sum(
        1
    ).float()


def character_tokenizer(template):
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    core = Tokenizer(
        models.BPE({token: id for id, token in enumerate(["<s>", "</s>", "<turn>", *alphabet])}, [])
    )
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens=["<turn>"],
        chat_template=template,
    )


@pytest.mark.parametrize("template", [OPENS_THINKING, STRIPS_THINKING], ids=["opens", "strips"])
@pytest.mark.parametrize("target", ["<think>CANARY</think>\\boxed{1}", "CANARY</think>\\boxed{1}"])
def test_the_thinking_is_trained_on_whatever_the_template_does_with_it(template, target):
    tokenizer = character_tokenizer(template)
    (row,) = encode_examples(tokenizer, [Example([{"role": "user", "content": "Q"}], target)], {1, 2})

    whole = tokenizer.decode(row["input_ids"])
    trained = tokenizer.decode([token for token in row["labels"] if token != -100])
    assert trained.endswith("CANARY</think>\\boxed{1}<turn>") and "Q" not in trained
    assert whole.count("<think>") == whole.count("<s>") == 1


def test_a_teachers_plain_answer_still_parses_once_the_template_has_opened_the_thinking():
    tokenizer = character_tokenizer(OPENS_THINKING)
    example = Example([{"role": "user", "content": "Q"}], "Step 1 fails.\n\nSo \\boxed{1}.")
    (row,) = encode_examples(tokenizer, [example], {1, 2})

    assert parse_verdict(tokenizer.decode(row["input_ids"]), steps=3) == 1


def test_scoring_rft_and_dapo_see_the_same_prompt_tokens(tmp_path):
    verifier = tiny_verifier()
    folder = shutil.copytree(verifier.model.name, tmp_path / "start")
    tokenizer = load_tokenizer(verifier.model)
    # A start token that both the template and the tokenizer would write.
    start = ("<answer>", tokenizer.convert_tokens_to_ids("<answer>"))
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "<answer> $A", special_tokens=[start]
    )
    tokenizer.chat_template = "<answer>" + tokenizer.chat_template
    tokenizer.save_pretrained(folder)
    model, scored = Model(str(folder)), []
    with open_engine(model) as engine:
        engine.network.get_input_embeddings().register_forward_pre_hook(
            lambda _, ids: scored.append(ids[0][0].tolist())
        )
        list(verify_all(engine, verifier, SOLUTIONS[:1], 1))

    row = build_trainer(supervised(tmp_path, model))[0].train_dataset[0]
    in_dapo = generate_batch(reinforced(tmp_path, ["mixed"], model))[1]
    assert row["input_ids"][: row["labels"].count(-100)] == scored[0]
    assert in_dapo["prompt_ids"][0][in_dapo["prompt_mask"][0].bool()].tolist() == scored[0]
    assert scored[0][0] == start[1] != scored[0][1]


def test_a_row_over_the_limit_is_left_out_and_counted_and_never_cut(tmp_path):
    run = supervised(tmp_path, max_length=16)
    tokenizer = load_tokenizer(run.model)
    whole = [row["input_ids"] for row in encode_examples(tokenizer, run.examples, {tokenizer.eos_token_id})]
    fitting = [tokens for tokens in whole if len(tokens) <= 16]

    assert list(build_trainer(run)[0].train_dataset["input_ids"]) == fitting
    assert 0 < train(run).left_out == len(whole) - len(fitting)
    with pytest.raises(NoSignal, match="None of the 12 rows fits"):
        train(supervised(tmp_path / "none", max_length=8))


def test_a_long_run_reports_within_its_first_steps(tmp_path):
    def interrupt(event):
        raise KeyboardInterrupt(event.step)

    with pytest.raises(KeyboardInterrupt, match=r"^10$"):
        train(supervised(tmp_path, supervised={"steps": 5000}), interrupt)


def test_dapo_leaves_out_a_prompt_with_no_room_for_its_answer(tmp_path):
    run = reinforced(tmp_path, ["mixed"] * 12, max_length=28)
    lengths = [len(encode_prompt(load_tokenizer(run.model), one.messages)) for one in run.questions]

    assert 0 < build_trainer(run)[1] == sum(length + 20 <= 28 for length in lengths) < 12


def test_dapo_starts_from_the_rft_adapter_and_ends_elsewhere(tmp_path):
    tuned = train(supervised(tmp_path / "rft", lora_rank=4)).model
    run = reinforced(tmp_path / "dapo", model=tuned, lora_rank=4)
    saved = load_file(Path(tuned.adapter, "adapter_model.safetensors"))
    loaded = {
        name.replace(".default", ""): weight
        for name, weight in build_trainer(run)[0].model.named_parameters()
    }

    assert all(torch.equal(loaded[name], weight) and weight.any() for name, weight in saved.items())
    assert weights_differ(tuned, train(run).model) and not weights_differ(tuned, tuned)


def test_only_groups_whose_outcomes_differ_are_trained_on(tmp_path, monkeypatch):
    outcomes = {"right": cycle([1]), "wrong": cycle([-1]), "mixed": cycle([1, -1, 1, 1])}
    monkeypatch.setattr(rewards, "by_kind", lambda completion, kind: next(outcomes[kind]))
    # So short a limit that the length penalty differs within the flat groups.
    run = replace(reinforced(tmp_path, outcomes, dapo={"samples": 4}), sampling=Sampling(max_tokens=8))
    trainer, batch = generate_batch(run)

    assert {rollout.question for rollout in trainer.chosen} == {2}
    assert len(batch["advantages"]) == 16 and trainer._metrics["train"]["kept_share"][0] < 0.5


def test_flat_groups_are_replaced_for_ten_batches_and_then_there_is_no_signal(tmp_path):
    with pytest.raises(NoSignal, match="no learning signal: in each of 40 groups"):
        train(reinforced(tmp_path, ["right", "wrong"]))


def test_a_signal_that_runs_out_ends_training_with_what_it_has(tmp_path, monkeypatch):
    def flatten(event):
        monkeypatch.setattr(rewards.random, "choice", max)

    trained = train(reinforced(tmp_path, dapo={"steps": 6, "most_batches": 2}), flatten)

    assert trained.steps == 2 and "no learning signal" in trained.note


@pytest.mark.parametrize(("ratio", "advantage", "loss"), [(1.25, 1, -1.25), (1.5, 1, -1.28), (0.5, -1, 0.8)])
def test_the_ratio_is_clipped_higher_than_it_is_low(tmp_path, ratio, advantage, loss):
    found, _ = loss_at_ratio(reinforced(tmp_path), ratio, lambda lengths: torch.full_like(lengths, advantage))

    assert found == pytest.approx(loss, abs=1e-3)


def test_clipping_acts_from_the_second_update_of_a_generation(tmp_path):
    events = []
    train(reinforced(tmp_path, dapo={"learning_rate": 0.01}), events.append)

    assert events[0].metrics["clipped_share"] == 0 < events[1].metrics["clipped_share"]


def test_every_token_weighs_the_same_so_a_long_sample_weighs_more(tmp_path):
    loss, lengths = loss_at_ratio(reinforced(tmp_path), 1.0, lambda lengths: lengths - lengths.mean())

    # Averaged within each sample first, these advantages would cancel.
    assert loss == pytest.approx(
        -float((lengths * (lengths - lengths.mean())).sum() / lengths.sum()), abs=1e-3
    )
    assert loss < -0.1


def test_the_length_penalty_grows_over_the_last_fifth_of_the_limit(tmp_path):
    run = replace(
        reinforced(tmp_path, ["mixed"] * 12, dapo={"generation_batch": 12}), sampling=Sampling(max_tokens=8)
    )
    trainer, batch = generate_batch(run)
    lengths = batch["completion_mask"].sum(1)
    rewarded = torch.tensor([one.outcome for one in trainer.chosen]) - (lengths - 6).clamp(min=0) / 2
    groups = rewarded.view(-1, 8)
    expected = (groups - groups.mean(1, keepdim=True)) / groups.std(1, keepdim=True)

    assert lengths.min() < 7 < lengths.max() and trainer.beta == 0
    assert torch.allclose(batch["advantages"], expected.flatten(), atol=1e-2)


def test_rollouts_are_kept_on_request_and_once_however_often_a_step_is_repeated(tmp_path):
    for _ in range(2):
        train(replace(reinforced(tmp_path, dapo={"most_batches": 1}), keep_rollouts=True))
        (tmp_path / "trained.json").unlink()
    rows = [json.loads(line) for line in (tmp_path / "rollouts.jsonl").read_text().splitlines()]

    assert len(rows) == 32 and {row["question"] for row in rows} == {0, 1, 2, 3}


@pytest.mark.parametrize("plan", [supervised, reinforced])
def test_a_run_resumes_from_its_last_whole_checkpoint_to_the_same_weights(tmp_path, plan):
    changes = {"supervised": {"steps": 6}, "dapo": {"steps": 6}, "checkpoint_steps": 2}

    def interrupt(event):
        if event.step == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(plan(tmp_path / "cut", **changes), interrupt)
    (tmp_path / "cut/checkpoints/checkpoint-4" / trainers.WHOLE).unlink()
    (tmp_path / "cut/checkpoints/checkpoint-4/optimizer.pt").write_bytes(b"half")
    events = []
    resumed = train(plan(tmp_path / "cut", **changes), events.append)

    assert [event.step for event in events] == [3, 4, 5, 6]
    assert not weights_differ(train(plan(tmp_path / "whole", **changes)).model, resumed.model)


@pytest.mark.parametrize("exhaust", [lambda: torch.empty(2**60, dtype=torch.int8), torch.OutOfMemoryError])
def test_running_out_of_memory_says_what_to_change(tmp_path, monkeypatch, exhaust):
    def step(*_):
        raise exhaust()

    monkeypatch.setattr("trl.SFTTrainer.training_step", step)
    with pytest.raises(MisstepError, match="Lower micro_batch"):
        train(supervised(tmp_path))


def test_a_loss_that_is_not_a_number_stops_training(tmp_path, monkeypatch):
    monkeypatch.setattr("trl.SFTTrainer.training_step", lambda *_: torch.tensor(float("nan")))
    with pytest.raises(MisstepError, match="diverged at step 1"):
        train(supervised(tmp_path))
