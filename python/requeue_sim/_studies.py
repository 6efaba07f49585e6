"""A function for each question."""

import datetime
import json
import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from ._command import Error, Json, PathLike, StudyWarning, call, choices, flags, repeated, settings
from ._frames import frame_of

if TYPE_CHECKING:
    from distributed import Client

# The apostrophe that keeps a spreadsheet from taking a name for a formula.
GUARD = re.compile(r"""(^|;)'(?=\s*"*[-=+@])""")


def run(
    scenario: PathLike,
    *,
    set: Mapping[str, object] | None = None,
    vary: Mapping[str, Iterable[object]] | None = None,
    require: str | Sequence[str] = (),
    replications: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
    client: "Client | None" = None,
    shards: int | None = None,
) -> pd.DataFrame:
    """Compare the variants of a scenario, as `requeue-sim run` does.

    The frame has a row for each variant, workload ("" for the whole cluster) and metric, and a column for each key
    that is varied. `attrs` holds `finding`, `winner`, `warnings` and, with `require`, `requirements_met`.

    With a Dask `client` the runs are cut into `shards`, by default four for each of the workers' threads. The result
    is the same.
    """
    study = [*settings(set), *choices("vary", vary), *repeated("require", require)]
    study += flags(replications=replications, seed=seed)
    if client is not None:
        from ._cluster import run_on

        return answer(run_on(client, scenario, study, shards=shards, threads=threads, out=out, force=force))
    if shards is not None:
        raise Error("shards needs a client")
    return answer(call("run", study + flags(threads=threads, out=out, force=force), [scenario]))


def diff(
    old: PathLike,
    new: PathLike,
    *,
    set: Mapping[str, object] | None = None,
    require: str | Sequence[str] = (),
    replications: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Judge a change, as `requeue-sim diff` does.

    The frame is like that of `run`, with the variants "old" and "new". `attrs` also holds `passed`, `changes` and
    `verdict`.
    """
    options = [*settings(set), *repeated("require", require)]
    options += flags(replications=replications, seed=seed, threads=threads, out=out, force=force)
    return answer(call("diff", options, [old, new]))


def pack(
    nodes: PathLike,
    pods: PathLike,
    *,
    policy: str | Sequence[str] = (),
    demand: float | None = None,
    ties: Literal["random", "fixed"] | None = None,
    replications: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Compare how much fits under each scoring, as `requeue-sim pack` does. The frame has a variant for each policy."""
    options = repeated("policy", policy) + flags(demand=demand, ties=ties)
    options += flags(replications=replications, seed=seed, threads=threads, out=out, force=force)
    return answer(call("pack", options, [nodes, pods]))


def tune(
    scenario: PathLike,
    params: Mapping[str, Iterable[object]] | None = None,
    *,
    budget: int | None = None,
    minimize: str | Sequence[str] = (),
    maximize: str | Sequence[str] = (),
    require: str | Sequence[str] = (),
    set: Mapping[str, object] | None = None,
    replications: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Find the best settings, as `requeue-sim tune` does. A parameter is a range such as "30..3600", or a list.
    With no `params`, the controllers' own timeouts and backoffs are searched.

    The frame is like that of `run`, with the variants "baseline" and "best". `attrs["best"]` holds the settings.
    """
    options = [*choices("param", params), *repeated("minimize", minimize), *repeated("maximize", maximize)]
    options += [*repeated("require", require), *settings(set), *flags(budget=budget)]
    options += flags(replications=replications, seed=seed, threads=threads, out=out, force=force)
    return answer(call("tune", options, [scenario]))


def plan(
    scenario: PathLike,
    params: Mapping[str, Iterable[object]] | None = None,
    *,
    require: str | Sequence[str],
    growth: Sequence[float] = (),
    most_load: bool = False,
    set: Mapping[str, object] | None = None,
    replications: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Find the cheapest node counts that meet the targets, as `requeue-sim plan` does. The frame is as for `tune`.

    `growth` lists rises in demand, such as `[0, 0.3]`; `attrs["levels"]` has the answer for each. With `most_load`, the
    cluster stays as it is, and `attrs["levels"][0]["best"]["load"]` is the most that it carries.
    """
    options = [*choices("param", params), *repeated("require", require), *settings(set)]
    options += repeated("growth", [f"{100 * rise:g}%" for rise in growth]) + (["--most-load"] if most_load else [])
    options += flags(replications=replications, seed=seed, threads=threads, out=out, force=force)
    return answer(call("plan", options, [scenario]))


def quota(
    scenario: PathLike,
    *,
    require: str | Sequence[str],
    set: Mapping[str, object] | None = None,
    replications: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Split today's quota between the queues so that it meets the targets, as `requeue-sim quota` does.

    The frame is as for `tune`. `attrs["quotas"][QUEUE][RESOURCE]` holds the split, in cores, GPUs or bytes.
    """
    options = [*repeated("require", require), *settings(set)]
    options += flags(replications=replications, seed=seed, threads=threads, out=out, force=force)
    return answer(call("quota", options, [scenario]))


def when(
    files: PathLike | Sequence[PathLike],
    *,
    now: datetime.datetime | str | None = None,
    durations: PathLike | None = None,
    arrivals: float | None = None,
    set: Mapping[str, object] | None = None,
    replications: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Forecast when each waiting job is admitted, from the output of `kubectl get`, as `requeue-sim when` does.

    The frame has a row for each job, with the columns of `--format csv`. A time beyond the forecast's reach is `inf`.
    A `now` with no zone is in this machine's.
    """
    instant = now.astimezone().isoformat() if isinstance(now, datetime.datetime) else now
    options = [*settings(set), *flags(now=instant, durations=durations, arrivals=arrivals)]
    options += flags(replications=replications, seed=seed, threads=threads, out=out, force=force)
    return answer(call("when", options, [files] if isinstance(files, str | os.PathLike) else files))


def load(folder: PathLike, table: Literal["summary", "runs"] = "summary") -> pd.DataFrame:
    """The frame of a folder that `--out` wrote; with `table="runs"`, the value of each replication instead."""
    path = Path(folder)
    try:
        result = json.loads((path / "result.json").read_bytes())
        if result.get("schema") != "requeue-sim/v1":
            raise Error(f"{path}: is in a format that this version does not read; upgrade requeue-sim")
        if table == "runs":
            return read_csv(path / "runs.csv")
        frame = frame_of(result)
        if frame.empty and "unplaced" not in result:
            # `calibrate` has no variants, and a table of its own.
            frame, frame.attrs = read_csv(path / "summary.csv"), frame.attrs
        return frame
    except (OSError, ValueError) as error:
        raise Error(f"{path}: holds no finished result: {error}") from error


def read_csv(path: Path) -> pd.DataFrame:
    names = {"variant", "workload"} & {*pd.read_csv(path, nrows=0).columns}
    frame = pd.read_csv(path, dtype=dict.fromkeys(names, str), keep_default_na=False, na_values=[""])
    return frame.assign(**{name: frame[name].fillna("").str.replace(GUARD, r"\1", regex=True) for name in names})


def answer(result: Json) -> pd.DataFrame:
    for warning in result["warnings"]:
        warnings.warn(f"{warning['code']}: {warning['message']}", StudyWarning, stacklevel=3)
    return frame_of(result)
