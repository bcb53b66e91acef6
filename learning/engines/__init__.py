"""Ways to sample from a model, behind one interface. Importing this package imports no model library."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec

from learning.engines.interface import Engine, EngineError, Reply, Request, complete, hash_prompt
from learning.engines.metering import Halted, Meter, Usage
from learning.types import Model

__all__ = [
    "Engine",
    "EngineError",
    "Halted",
    "Meter",
    "Reply",
    "Request",
    "Usage",
    "complete",
    "hash_prompt",
    "open_engine",
]


@contextmanager
def open_engine(model: Model) -> Iterator[Engine]:
    """Reach the model's endpoints, or else load it here. Leaving the block frees its memory."""
    if model.endpoints:
        from learning.engines.server import ServerEngine

        with closing(ServerEngine(model)) as server:
            yield server
    elif _local_engine() == "vllm":
        from learning.engines.vllm_engine import VllmEngine

        with closing(VllmEngine(model)) as vllm:
            yield vllm
    else:
        from learning.engines.transformers_engine import TransformersEngine

        with closing(TransformersEngine.load(model)) as local:
            yield local


def _local_engine() -> str:
    name = os.environ.get("MISSTEP_ENGINE") or (
        "vllm" if find_spec("vllm") and shutil.which("nvidia-smi") else "transformers"
    )
    if name not in ("vllm", "transformers"):
        raise EngineError(f"MISSTEP_ENGINE is {name!r}. It must be vllm or transformers.")
    if not find_spec(name):
        raise EngineError(
            f"A local model needs {name}, which is not installed. Install it, or name an endpoint."
        )
    return name
