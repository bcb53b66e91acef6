"""A verifier as a Hugging Face folder that transformers loads unaided, with a model card."""

import json
import shutil
from pathlib import Path
from typing import Any

import msgspec

from learning.engines.loading import load_network, load_tokenizer
from learning.prompts import fill_template, load_template
from learning.types import Verifier

CARD = """\
---
library_name: transformers
pipeline_tag: text-generation
tags: [verifier, misstep]
---

# {{name}}

A verifier, exported from Misstep. {{purpose}} The license of the model that it started from applies.

## Use

`prompt.txt` is the template for the one user message. In it, `{{steps}}` stands for the steps, each between \
`<step i>` and `</step i>` lines and parted by a blank line, `{{solution}}` for the same without tags, and \
`{{reference}}` for {{reference_use}}. The generation config holds the sampling settings.

```python
from pathlib import Path
from transformers import pipeline

def verify(folder, problem, steps):
    tagged = [f"<step {i}>\\n{step}\\n</step {i}>" for i, step in enumerate(steps)]
    fields = {"problem": problem, "steps": "\\n\\n".join(tagged), "solution": "\\n\\n".join(steps), "reference": ""}
    prompt = Path(folder, "prompt.txt").read_text()
    for field, value in fields.items():
        prompt = prompt.replace("{" * 2 + field + "}" * 2, value)
    reply = pipeline("text-generation", folder)([{"role": "user", "content": prompt}])
    return reply[0]["generated_text"][-1]["content"]
```

## Scores and training

Scores are in percent, on the project's own held-out labels.

```json
{{facts}}
```
"""
PURPOSES = {
    "opv": "It reasons, and then boxes the 0-based index of a solution's first wrong step, or -1 for none.",
    "mirror": "It critiques a solution, and then boxes True if the final answer is right, or False.",
}


def export_folder(verifier: Verifier, name: str, facts: dict[str, Any], folder: Path) -> None:
    """Any adapter is merged in. The card holds `facts` as they are."""
    shutil.rmtree(folder, ignore_errors=True)
    network = load_network(verifier.model, dtype="auto")
    sampling = verifier.sampling
    drawing = {"temperature": sampling.temperature, "top_p": sampling.top_p, "top_k": 0}
    greedy = dict.fromkeys(drawing)
    network.generation_config.update(
        max_new_tokens=sampling.max_tokens,
        do_sample=sampling.temperature > 0,
        **(drawing if sampling.temperature else greedy),
    )
    network.save_pretrained(folder)
    load_tokenizer(verifier.model).save_pretrained(folder)
    (folder / "prompt.txt").write_text(verifier.prompt or load_template(verifier.kind), encoding="utf-8")
    card = fill_template(
        CARD,
        name=name,
        purpose=PURPOSES[verifier.kind],
        reference_use="the reference, which it was shown" if verifier.with_reference else "nothing",
        facts=json.dumps(msgspec.to_builtins(facts), indent=2),
    )
    (folder / "README.md").write_text(card, encoding="utf-8")
