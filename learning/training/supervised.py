"""Fine-tuning on completions. TRL would cut a long row at its end, where the verdict is, so it gets tokens."""

from collections.abc import Callable
from typing import Any

import numpy as np
from datasets import Dataset
from trl import SFTConfig, SFTTrainer

from learning.engines.loading import list_stops
from learning.training.encoding import encode_examples
from learning.training.runs import NoSignal, SupervisedRun


def build_supervised(
    run: SupervisedRun, load: Callable[[], Any], tokenizer: Any, limit: int, shared: dict[str, Any]
) -> tuple[SFTTrainer, int]:
    """The trainer, and how many rows fit within `limit` tokens."""
    settings = run.settings.supervised
    arguments = SFTConfig(
        **shared,
        num_train_epochs=settings.epochs,
        max_steps=settings.steps or -1,
        # About 50 points on the curve, but never so far apart that a long run seems to stand still.
        logging_steps=min(max(1, settings.steps // 50), 10),
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        warmup_steps=settings.warmup,
        per_device_train_batch_size=settings.micro_batch,
        gradient_accumulation_steps=run.settings.count_accumulation(settings.batch, settings.micro_batch),
        max_length=None,
        dataset_kwargs={"skip_prepare_dataset": True},
    )
    network = load()
    columns: dict[str, list[np.ndarray]] = {"input_ids": [], "labels": []}
    for row in encode_examples(tokenizer, run.examples, list_stops(network, tokenizer)):
        if len(row["input_ids"]) <= limit:
            for name, column in columns.items():
                column.append(np.array(row[name], np.int32))
    if not columns["labels"]:
        raise NoSignal(f"None of the {len(run.examples):,} rows fits the training limit of {limit:,} tokens.")
    rows = Dataset.from_dict(columns)
    return SFTTrainer(network, arguments, train_dataset=rows, processing_class=tokenizer), len(rows)
