"""The card's text, section by section."""

import json
from collections.abc import Iterable
from typing import Any

from learning.card.facts import Facts
from learning.card.markdown import escape, write_table
from learning.raters import Share
from learning.types import CORRECT


def write_card(facts: Facts) -> str:
    sections = {
        "Licence and sources": _describe_sources,
        "Summaries": _describe_summaries,
        "Protocol": _describe_protocol,
        "Sampling and quotas": _describe_draws,
        "Class balance": _describe_balance,
        "Step counts and error positions": _describe_steps,
        "Label sources": _describe_labels,
        "Agreement": _describe_agreement,
        "Left out": _describe_omissions,
        "Baselines": _describe_baselines,
        "Changes since the last release": _describe_changes,
        "Files and fields": _describe_files,
    }
    parts = [*_introduce(facts)]
    for title, describe in sections.items():
        parts += [f"## {title}", *describe(facts)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _introduce(facts: Facts) -> Iterable[str]:
    title = f"OPV-Bench: {facts.project}, {facts.name}"
    yield (
        f"---\npretty_name: {json.dumps(title, ensure_ascii=False)}\nlicense: {json.dumps(facts.license)}\n"
        "tags: [reasoning, verification, process-supervision]\n"
        "configs:\n- config_name: default\n  data_files:\n  - split: test\n    path: bench.parquet\n---"
    )
    yield f"# {escape(title)}"
    yield (
        f"{_count(facts.solutions, 'solution')} to {_count(facts.problems, 'problem')}, frozen on {facts.date}. "
        "Each is labelled with its first wrong step, counted from 0, or with -1 if it has none."
    )
    if facts.simulated_experts:
        yield f"**Simulated experts: {facts.simulated_experts} of {facts.experts}.** They are programs, not people."
    if imported := facts.label_sources.get("imported"):
        yield (
            f"**{imported:,} of the {facts.solutions:,} labels were imported.** They did not pass through the "
            "protocol below, and the credit for them belongs to their sources."
        )
    yield facts.notes.strip()


def _describe_sources(facts: Facts) -> Iterable[str]:
    licence = "not stated" if facts.license == "unknown" else facts.license
    yield f"Licence: {licence}. Problems and solutions also keep the terms of their sources."
    yield write_table(
        ["Source", "Solutions"], sorted(facts.sources.items(), key=lambda row: (-row[1], row[0]))
    )


def _describe_summaries(facts: Facts) -> Iterable[str]:
    if not facts.summarizers:
        yield "No solution was summarized here. The steps came with the solutions, or were cut from them by rule."
        return
    yield "A model rewrote these chains of thought as steps. Reviewers compared a random sample with the originals."
    rows = [
        (each.name, each.summaries, f"{each.faithful} of {each.reviewed}", f"{each.low:.0f}–{each.high:.0f}%")
        if each.reviewed
        else (each.name, each.summaries, "not reviewed", None)
        for each in facts.summarizers
    ]
    yield write_table(["Summarizer", "Solutions", "Found faithful", "95% interval"], rows)


def _describe_protocol(facts: Facts) -> Iterable[str]:
    yield (
        "Three experts read a solution independently, with the reference where there is one. Each names the "
        "first wrong step and explains it. A label is *agreed* when all three find no error, or when two "
        "place one at most a step apart. A reviewer decides any other case, and that label is *adjudicated*."
    )
    if facts.skips_third_expert:
        yield "Some cases have two answers. Both named the same step, so no third could have changed the label."
    if facts.guidelines.strip():
        yield "The experts' guidelines on the day of the release:"
        yield "\n".join(f"> {line}".rstrip() for line in facts.guidelines.strip().splitlines())


def _describe_draws(facts: Facts) -> Iterable[str]:
    if not facts.draws:
        yield "No round drew these solutions, and no quota applied."
        return
    rows = [(each.round, each.budget, each.strategy, _spell_quotas(each.quotas)) for each in facts.draws]
    yield write_table(["Round", "Budget", "Draw", "Quotas"], rows)
    if any(each.quotas for each in facts.draws):
        yield "Quotas change the mix, so the error rates here are not those of the generators."


def _spell_quotas(quotas: dict[str, Any]) -> str:
    def spell(weights: Any) -> str:
        return weights if isinstance(weights, str) else ", ".join(f"{k} {v:g}" for k, v in weights.items())

    return (
        "; ".join(
            f"{name.replace('_', ' ')}: {spell(weights)}" for name, weights in quotas.items() if weights
        )
        or "none"
    )


def _describe_balance(facts: Facts) -> Iterable[str]:
    correct = facts.first_errors.get(CORRECT, 0)
    yield f"Correct: {correct:,} ({correct / facts.solutions:.1%}). Faulty: {facts.solutions - correct:,}."
    for title, balance in (
        ("Subset", facts.subsets),
        ("Generator", facts.generators),
        ("Final answer", facts.final_answers),
    ):
        if any(balance):
            yield write_table(
                [title, "Correct", "Faulty"], [(name, *balance[name]) for name in sorted(balance)]
            )


def _describe_steps(facts: Facts) -> Iterable[str]:
    lengths = facts.step_counts
    mean = sum(length * count for length, count in lengths.items()) / facts.solutions
    yield f"A solution has {min(lengths)} to {max(lengths)} steps, and {mean:.1f} on average."
    yield write_table(["Steps", "Solutions"], _bin(lengths))
    if errors := {index: count for index, count in facts.first_errors.items() if index != CORRECT}:
        yield write_table(["First wrong step", "Solutions"], _bin(errors))


def _bin(counts: dict[int, int], singly: int = 15) -> list[tuple[str, int]]:
    rows = [(str(value), counts[value]) for value in sorted(counts) if value <= singly]
    rest = sum(count for value, count in counts.items() if value > singly)
    return [*rows, (f"{singly + 1} or more", rest)] if rest else rows


def _describe_labels(facts: Facts) -> Iterable[str]:
    sources = ("agreed", "adjudicated", "imported")
    yield write_table(
        ["Label source", "Solutions"], [(name, facts.label_sources.get(name, 0)) for name in sources]
    )
    if facts.experts:
        yield f"The answers of {_count(facts.experts, 'expert')} are in the files, under pseudonyms."


def _describe_agreement(facts: Facts) -> Iterable[str]:
    agreement = facts.agreement
    if not agreement.cases:
        yield "No case has answers from two experts, so agreement is not measured."
        return
    yield f"Over the {_count(agreement.cases, 'case')} that experts finished, disputed ones included:"
    rows = [
        ("Pairs of answers that are the same", _spell_share(agreement.exact)),
        ("Pairs at most one step apart", _spell_share(agreement.windowed)),
        (
            "Krippendorff's alpha, nominal",
            "undefined" if agreement.alpha is None else f"{agreement.alpha:.3f}",
        ),
    ]
    yield write_table(["Measure", "Value"], rows)


def _spell_share(share: Share) -> str:
    return f"{share.value:.1%} of {share.of:,}"


def _describe_omissions(facts: Facts) -> Iterable[str]:
    rows = [
        ("Disputes that no reviewer has decided", facts.disputes),
        ("Excluded as broken or undecidable", facts.excluded),
        ("Labelled, but the problem matches another benchmark or split", facts.contaminated),
    ]
    yield write_table(["Left out of the bench split", "Solutions"], rows)


def _describe_baselines(facts: Facts) -> Iterable[str]:
    yield (
        "In percent. ProcessBench's F1 is the harmonic mean of exact accuracy on faulty and on correct "
        "solutions, averaged over subsets. OPV's F1 takes a correct solution as the positive class. "
        "A verifier is scored on those solutions of this release that it has been run on."
    )
    rows = [
        (each.name, each.solutions, each.processbench_f1, each.accuracy, each.opv_f1)
        for each in facts.baselines
    ]
    yield write_table(["Verifier", "Solutions", "ProcessBench F1", "Precise accuracy", "OPV F1"], rows)


def _describe_changes(facts: Facts) -> Iterable[str]:
    if not facts.previous:
        yield "This is the first release."
        return
    counts = ", ".join(
        f"{facts.change_counts.get(kind, 0):,} {kind}" for kind in ("added", "removed", "corrected")
    )
    yield f"Since {escape(facts.previous)}: {counts}. `changes.jsonl` lists them all."
    if facts.changes:
        rows = [(each.id, each.kind, each.before, each.after) for each in facts.changes]
        yield write_table(["Solution", "Change", "Label before", "Label now"], rows)


def _describe_files(facts: Facts) -> Iterable[str]:
    yield (
        "`bench.jsonl`, `bench.json`, `bench.csv` and `bench.parquet` hold the same records. They have "
        "ProcessBench's fields, with references, the raw `response`, the `label_source`, and the experts' "
        "`annotations`. `sha256sum -c SHA256SUMS` checks every file."
    )
    yield f"The SHA-256 of `bench.jsonl` is `{facts.sha256}`."
    yield '```python\nbench = datasets.load_dataset("path/to/this/folder", split="test")\n```'


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
