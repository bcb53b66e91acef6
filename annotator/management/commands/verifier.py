"""Register, list, promote, roll back and export a project's verifiers, and register other models."""

import os
import shutil
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotator.domain.access import find_project
from annotator.domain.verifiers import verifier_exports, verifiers
from annotator.management.base import MisstepCommand
from annotator.management.following import follow
from annotator.models.people import Project
from annotator.models.verifiers import Verifier
from annotator.storage import local_folder
from learning.types import MisstepError, Sampling

KEY = "MISSTEP_API_KEY"
ACTIONS = {
    "list": "show each verifier and its ProcessBench F1",
    "add": "register a verifier",
    "add-model": "register a model to teach, summarize, solve, critique or train from",
    "promote": "make a verifier current",
    "rollback": "undo the current verifier's promotion",
    "export": "write a Hugging Face folder",
}


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        sub = {name: actions.add_parser(name, help=text) for name, text in ACTIONS.items()}
        for name, action in sub.items():
            action.add_argument("--project", required=True, metavar="SLUG")
            if name != "list":
                action.add_argument("name")
        for action in (sub["add"], sub["add-model"]):
            action.add_argument("--model", required=True, help="a hub name, a folder, or a served name")
            action.add_argument(
                "--endpoint", action="append", default=[], metavar="URL", help=f"its key is read from {KEY}"
            )
            action.add_argument(
                "--base", default="", help="the weights that the endpoint serves, to train from"
            )
        sub["add"].add_argument("--kind", choices=Verifier.Kind.values, default=Verifier.Kind.OPV)
        sub["add"].add_argument("--prompt", type=Path, metavar="FILE")
        sub["add"].add_argument("--with-reference", action="store_true")
        sub["add"].add_argument("--temperature", type=float)
        sub["add"].add_argument("--top-p", type=float)
        sub["add"].add_argument("--max-tokens", type=int, metavar="N")
        sub["export"].add_argument("--out", type=Path, required=True, metavar="FOLDER")

    def handle(self, action: str, project: str, **options: Any) -> str:
        try:
            return getattr(self, f"_{action.replace('-', '_')}")(find_project(project), **options)
        except (OSError, UnicodeDecodeError) as error:
            raise MisstepError(str(error)) from None

    def _list(self, project: Project, **_: Any) -> str:
        rows: Any = verifiers.list_verifiers(project)
        lines = [f"  {'name':<24}{'kind':<8}{'parent':<24}{'validation':>10}{'bench':>8}"]
        for row in rows:
            validation, bench = (
                "-" if f1 is None else f"{f1:.1f}" for f1 in (row.validation_f1, row.bench_f1)
            )
            mark, parent = "*" if row.current else " ", str(row.parent or "-")
            lines.append(f"{mark} {row.name:<24}{row.kind:<8}{parent:<24}{validation:>10}{bench:>8}")
        return "\n".join(lines)

    def _add(self, project: Project, name: str, model: str, prompt: Path | None, **options: Any) -> str:
        verifiers.add_verifier(
            project,
            name,
            model,
            **_read_serving(options),
            kind=options["kind"],
            prompt=prompt.read_text(encoding="utf-8-sig") if prompt else "",
            sampling={key: options[key] for key in Sampling.__struct_fields__ if options[key] is not None},
            with_reference=options["with_reference"],
        )
        return f"Registered the verifier {name}."

    def _add_model(self, project: Project, name: str, model: str, **options: Any) -> str:
        verifiers.register_model(project, name, model, **_read_serving(options))
        return f"Registered the model {name}."

    def _promote(self, project: Project, name: str, **_: Any) -> str:
        verifiers.promote_verifier(verifiers.find_verifier(project, name))
        return f"{name} is now the current verifier."

    def _rollback(self, project: Project, name: str, **_: Any) -> str:
        return f"{verifiers.roll_back(verifiers.find_verifier(project, name))} is the current verifier again."

    def _export(self, project: Project, name: str, out: Path, **_: Any) -> str:
        verifier = verifiers.find_verifier(project, name)
        if out.exists() and any(out.iterdir()):
            raise MisstepError(f"{out} is not empty. Name a new folder.")
        follow(verifier_exports.start_export(verifier))
        shutil.copytree(local_folder(verifier_exports.stored_folder(verifier)), out, dirs_exist_ok=True)
        return f"Wrote {out}."


def _read_serving(options: dict[str, Any]) -> dict[str, Any]:
    key = os.environ.get(KEY, "") if options["endpoint"] else ""
    return {"endpoints": options["endpoint"], "api_key": key, "base": options["base"]}
