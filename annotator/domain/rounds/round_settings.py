"""What an admin may set for a round, or for a project's rounds in general."""

from typing import Annotated, Any

import msgspec

from annotator.domain.errors import parse_field
from learning.selection import SelectionSettings

Count = Annotated[int, msgspec.Meta(ge=1, le=10**15)]


class RoundSettings(msgspec.Struct, forbid_unknown_fields=True):
    selection: dict[str, Any] = {}
    training: dict[str, Any] = {}
    quotas: Any = None
    summarizer: str = ""
    candidates: Count | None = None
    whole_pool: bool = False
    evaluate_bench: bool = True
    token_cap: Count | None = None
    pilot: bool = False
    chain_budget: Count | None = None


def read_settings(data: Any, field: str = "settings") -> RoundSettings:
    settings = parse_field(data, RoundSettings, field=field)
    parse_field(settings.selection, SelectionSettings, field=field)
    return settings
