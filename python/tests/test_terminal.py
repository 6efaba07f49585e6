"""What the command does only on a terminal."""

import contextlib
import os
import pty
import subprocess
from pathlib import Path

from requeue_sim._command import binary


def on_terminal(scenario: Path, **variables: str) -> str:
    ours, theirs = pty.openpty()
    argv = [binary(), "run", str(scenario), "--vary", "workers.count=6,8"]
    shown = b""
    with subprocess.Popen(argv, stdout=theirs, stderr=theirs, env={"TERM": "xterm", **variables}):
        os.close(theirs)
        # Reading fails once the command has closed its end.
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_progress_then_a_table_then_the_finding(queue: Path) -> None:
    shown = on_terminal(queue)
    assert shown.index("0/12 runs") < shown.index("workers.count") < shown.index("is best")
    assert "\x1b[32m" in shown


def test_no_color_is_respected(queue: Path) -> None:
    shown = on_terminal(queue, NO_COLOR="1")
    assert "is best" in shown
    assert "\x1b[0m" not in shown
