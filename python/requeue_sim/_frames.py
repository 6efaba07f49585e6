"""From the command's JSON to a frame."""

import math
from collections.abc import Iterator

import pandas as pd

from ._command import Json

LEVEL = ["mean", "ci95_low", "ci95_high"]
CHANGE = ["versus_baseline", "versus_ci95_low", "versus_ci95_high"]
COLUMNS = ["variant", "workload", "metric", *LEVEL, *CHANGE]
TIMES = [(event, share) for event in ("admitted", "placed") for share in ("p10", "p50", "p90")]
FORECAST = ["job", "namespace", "queue", "place", *(f"{event}_{share}_s" for event, share in TIMES), "cause", "why"]


def frame_of(result: Json) -> pd.DataFrame:
    """A row for each variant, workload and metric. What is not a figure is in `attrs`."""
    if "unplaced" in result:
        return forecasts_of(result)
    searched = [{**result[name], "name": name} for name in ("baseline", "best") if result.get(name)]
    variants = result.get("variants", searched)
    keys = dict.fromkeys(column(key) for variant in variants for key in variant["params"])
    rows = [row for variant in variants for row in rows_of(variant)]
    frame = pd.DataFrame(rows, columns=[COLUMNS[0], *keys, *COLUMNS[1:]])
    frame.attrs = {key: value for key, value in result.items() if key not in ("variants", "baseline", "best")}
    if result.get("best"):
        frame.attrs["best"] = result["best"]["params"]
        if "quotas" in result["best"]:
            frame.attrs["quotas"] = result["best"]["quotas"]
    return frame


def forecasts_of(result: Json) -> pd.DataFrame:
    """A row for each job that waits for its admission, and then for each that waits for nodes."""

    def row(job: Json) -> Json:
        times = {f"{event}_{share}_s": job[f"{event}_in_s"][share] for event, share in TIMES}
        return job | {name: math.inf if seconds is None else seconds for name, seconds in times.items()}

    frame = pd.DataFrame([row(job) for job in result["jobs"] + result["unplaced"]], columns=FORECAST)
    frame.attrs = {key: value for key, value in result.items() if key not in ("jobs", "unplaced")}
    return frame


def column(key: str) -> str:
    return f"param_{key}" if key in COLUMNS else key


def rows_of(variant: Json) -> Iterator[Json]:
    labels = {"variant": variant["name"], **{column(key): value for key, value in variant["params"].items()}}
    for workload, metrics in [("", variant["metrics"]), *variant.get("workloads", {}).items()]:
        changes = {} if workload else variant.get("versus_baseline") or {}
        for metric, figure in metrics.items():
            figures = zip(LEVEL + CHANGE, numbers(figure) + numbers(changes.get(metric, {})), strict=True)
            yield {**labels, "workload": workload, "metric": metric, **dict(figures)}


def numbers(figure: Json) -> list[float]:
    mean = math.inf if figure.get("never") else figure.get("mean")
    return [math.nan if mean is None else mean, *(figure.get("ci95") or [math.nan, math.nan])]
