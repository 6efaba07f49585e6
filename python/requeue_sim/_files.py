"""The commands that read your files or look into one run, and compare no variants."""

import json
import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from ._command import Json, PathLike, StudyWarning, call, execute, flags, settings

# A warning as the command prints it on standard error.
WARNING = re.compile(r"^warning\[([\w-]+)\]: (.*)$", re.MULTILINE)


def init(*files: PathLike, to: PathLike) -> Path:
    """Write a scenario for these files, as `requeue-sim init` does, and return its path.

    The scenario names the files by their absolute paths, so `to` can be in any folder.
    """
    return save(printed("init", [], absolute(files)), to)


def calibrate(
    *files: PathLike,
    to: PathLike,
    columns: Mapping[str, str] | None = None,
    replications: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> Path:
    """Write a scenario that is fitted to these histories, as `requeue-sim calibrate` does, and return its path.

    With `out`, `load(out)` gives the backtest, with `verdict` and `sizing` in its `attrs`.
    """
    options = [f"--column={key}={name}" for key, name in (columns or {}).items()]
    options += flags(replications=replications, seed=seed, threads=threads, out=out, force=force)
    return save(printed("calibrate", options, absolute(files)), to)


def explain(*files: PathLike, set: Mapping[str, object] | None = None) -> Json:
    """What these files will do: the JSON of `requeue-sim explain`. The traps are under "warnings"."""
    return call("explain", settings(set), files)


def validate(*files: PathLike) -> pd.DataFrame:
    """A row for each error that `requeue-sim validate` finds. `attrs["warnings"]` holds the warnings."""
    return table(call("validate", [], files), "errors", ["file", "line", "field", "type", "message"])


def place(*files: PathLike, set: Mapping[str, object] | None = None, seed: int | None = None) -> pd.DataFrame:
    """A row for each pod that `requeue-sim place` places, with its `node`, the scores and the reasons for refusals."""
    result = call("place", settings(set) + flags(seed=seed), files)
    return table(result, "placements", ["pod", "node", "feasible", "scores", "totals", "rejected"])


def trace(
    scenario: PathLike,
    *,
    job: str | None = None,
    set: Mapping[str, object] | None = None,
    variant: str | None = None,
    replication: int | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """A row for each event of one replication, or of one `job` in it, as `requeue-sim trace` gives them."""
    options = settings(set) + flags(format="json", job=job, variant=variant, replication=replication, seed=seed)
    events = [json.loads(line) for line in printed("trace", options, [scenario]).split("\n") if line]
    return pd.DataFrame(events) if events else pd.DataFrame(columns=["t_s", "event", "job"])


def absolute(files: Iterable[PathLike]) -> list[Path]:
    return [Path(file).absolute() for file in files]


def printed(command: str, options: Iterable[str], paths: Iterable[PathLike]) -> str:
    """The standard output of a command whose warnings are only on standard error."""
    ended = execute(command, options, paths)
    for code, message in WARNING.findall(ended.stderr):
        warnings.warn(f"{code}: {message}", StudyWarning, stacklevel=3)
    return ended.stdout


def save(scenario: str, to: PathLike) -> Path:
    Path(to).write_text(scenario, encoding="utf-8")
    return Path(to)


def table(result: Json, key: str, columns: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(result[key], columns=columns)
    frame.attrs = {name: value for name, value in result.items() if name != key}
    return frame
