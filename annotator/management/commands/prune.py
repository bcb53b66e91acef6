"""Delete old verification texts, spent checkpoints, exported verifiers and temporary files."""

from datetime import timedelta
from typing import Any

from django.core.management.base import CommandParser
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from annotator.domain.errors import Refused
from annotator.domain.operations.pruning import prune
from annotator.management.base import MisstepCommand


class Command(MisstepCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--days", type=int, default=90, help="keep what is younger (default: 90)")
        parser.add_argument("--dry-run", action="store_true", help="only say what would go")

    def handle(self, *, days: int, dry_run: bool, **_: Any) -> None:
        if not 0 <= days <= 36500:
            raise Refused("--days is from 0 to 36500.")
        pruned = prune(timezone.now() - timedelta(days=days), dry_run=dry_run)
        self.stdout.write(
            f"{'Would delete' if dry_run else 'Deleted'}:\n"
            f"  batches of verification texts  {pruned.verification_batches:,}\n"
            f"  jobs' checkpoint folders       {pruned.checkpoints:,}\n"
            f"  files of exported verifiers    {pruned.exported_files:,}\n"
            f"  temporary files                {pruned.temporary_files:,}\n"
            f"The files {'take' if dry_run else 'took'} {filesizeformat(pruned.bytes_on_disk)}."
        )
