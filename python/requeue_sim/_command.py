"""Finding the binary, spelling its flags and reading its answer."""

import datetime
import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]
PathLike = str | os.PathLike[str]


class Error(Exception):
    """The command refused its input. The message is the command's own."""


class StudyWarning(UserWarning):
    """One of a result's warnings."""


def binary() -> str:
    """`REQUEUE_SIM_BINARY`, or else the one installed with this package, or else the one on the PATH."""
    if chosen := os.environ.get("REQUEUE_SIM_BINARY"):
        return os.path.abspath(chosen)
    user_scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    folders = [sysconfig.get_path("scripts"), user_scripts, *os.get_exec_path()]
    if found := shutil.which("requeue-sim", path=os.pathsep.join(folders)):
        return found
    raise Error("the requeue-sim command is not installed; run `pip install .`, or set REQUEUE_SIM_BINARY")


def execute(
    command: str, options: Iterable[str], paths: Iterable[PathLike], folder: Path | None = None
) -> "subprocess.CompletedProcess[str]":
    """Run the command. Status 1 is an answer too: that a requirement is not met."""
    argv = [binary(), command, *options, "--", *(os.fspath(path) for path in paths)]
    ended = subprocess.run(
        argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if ended.returncode not in (0, 1):
        raise Error(ended.stderr.strip().removeprefix("error: ") or f"requeue-sim ended with {ended.returncode}")
    return ended


def call(command: str, options: Iterable[str], paths: Iterable[PathLike], folder: Path | None = None) -> Json:
    """The JSON that the command prints."""
    answer: Json = json.loads(execute(command, ["--format=json", *options], paths, folder).stdout)
    return answer


def flags(**values: object) -> list[str]:
    """`--name` for True, nothing for None and False, and `--name=value` for the rest."""
    given = {name: value for name, value in values.items() if value is not None and value is not False}
    return [f"--{name}" if value is True else f"--{name}={spell(value)}" for name, value in given.items()]


def repeated(name: str, values: str | Sequence[str]) -> list[str]:
    return [f"--{name}={value}" for value in ([values] if isinstance(values, str) else values)]


def settings(values: Mapping[str, object] | None) -> list[str]:
    return [f"--set={key}={spell(value)}" for key, value in (values or {}).items()]


def choices(name: str, values: Mapping[str, Iterable[object]] | None) -> list[str]:
    """A string is passed as it is, such as `30..3600`; anything else is a list of values."""

    def item(value: object) -> str:
        return json.dumps(value) if isinstance(value, str) and "," in value else spell(value)

    def listed(options: Iterable[object]) -> str:
        return options if isinstance(options, str) else ",".join(map(item, options))

    return [f"--{name}={key}={listed(options)}" for key, options in (values or {}).items()]


def spell(value: object) -> str:
    """A value as it is written in a scenario."""
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
    if value is None or isinstance(value, bool | dict | list | tuple):
        return json.dumps(value, default=spell, ensure_ascii=False)
    return str(value)
