"""Fetches the browser libraries, and puts the pages' files inside the wheel."""

import subprocess
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Assets(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for command in (["npm", "ci"], ["npm", "run", "build"]):
            subprocess.run(command, cwd=self.root, check=True)
        if version != "editable":
            build_data["force_include"] |= {name: f"annotator/{name}" for name in ("templates", "static")}
