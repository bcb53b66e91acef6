"""Fill the disk under a working site to its last byte, free it again, and see that nothing was lost.

    sudo python -m benchmarks.faults.full_disk

The disk is a small tmpfs that the drill mounts and removes, which is what needs root.
"""

import errno
import subprocess
from contextlib import ExitStack

from benchmarks.faults.inquest import conclude
from benchmarks.faults.machine import Machine, scratch_folder
from benchmarks.faults.team import P, gather_team
from tests.programs import misstep, wait_for

SECONDS_FULL = 20


def fill(ballast):
    try:
        with ballast.open("ab", buffering=0) as file:
            while file.write(bytes(2**16)):
                pass
    except OSError as error:
        assert error.errno == errno.ENOSPC


def check_pages():
    """PostgreSQL's own check of every table and B-tree. It raises, or counts, what is corrupt."""
    from django.db import connection

    connection.close()
    ours = "FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE relnamespace = 'public'::regnamespace AND amname ="
    with connection.cursor() as cursor:
        cursor.execute("CREATE EXTENSION amcheck")
        cursor.execute(f"SELECT bt_index_check(c.oid, true) {ours} 'btree'")
        cursor.execute(f"SELECT sum((SELECT count(*) FROM verify_heapam(c.oid))) {ours} 'heap'")
        assert cursor.fetchone()[0] == 0, "a table is corrupt"


def main():
    with scratch_folder() as scratch, ExitStack() as stack:
        (disk := scratch / "disk").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m,mode=700", "tmpfs", disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        machine = Machine(scratch, disk / "home", silence=4)
        stack.callback(machine.close)
        team = gather_team(machine, stack)
        team.start()
        for _ in range(SECONDS_FULL):
            fill(disk / "ballast")
            machine.wait(1)
        upload = team.client("admin").post(f"{P}imports/", files={"file": bytes(2**23)})
        backup = misstep("backup", disk / "backup.zip")
        while_full = {"upload": upload.json()["detail"], "backup": backup.stderr.splitlines()[-1]}
        (disk / "ballast").unlink()
        answered = len(team.answers)
        wait_for(lambda: machine.wait(0.2) or len(team.answers) > answered + 50)
        conclude(machine, team, 300, **{"while full": while_full})
        check_pages()
        assert team.statuses[507] and not team.statuses[500], "an error did not name its cause"
        assert all("disk is" in message for message in while_full.values())
        assert not [*disk.glob("backup.zip"), *disk.rglob("*.partial")], "half a file was left"


if __name__ == "__main__":
    main()
