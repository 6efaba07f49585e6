import datetime
import math
from pathlib import Path

import pandas as pd
import pytest

import requeue_sim


def cluster_figure(frame: pd.DataFrame, metric: str) -> "pd.Series[float]":
    return frame[(frame["workload"] == "") & (frame["metric"] == metric)].set_index("variant")["mean"]


def erlang_wait(servers: int, offered: float, service: float) -> float:
    busy = offered**servers / math.factorial(servers) * servers / (servers - offered)
    waiting = busy / (busy + sum(offered**k / math.factorial(k) for k in range(servers)))
    return waiting * service / (servers - offered)


def test_run_gives_the_wait_of_queueing_theory(queue: Path) -> None:
    frame = requeue_sim.run(queue, vary={"workers.count": [7, 8]}, set={"horizon": datetime.timedelta(days=100)})
    assert frame["workers.count"].unique().tolist() == [7, 8]
    expected = [erlang_wait(servers, 5, 600) for servers in (7, 8)]
    assert cluster_figure(frame, "wait_mean_s").tolist() == pytest.approx(expected, rel=0.1)
    assert "is best" in frame.attrs["finding"]


def test_load_gives_what_run_gave(queue: Path, tmp_path: Path) -> None:
    frame = requeue_sim.run(queue, vary={"mean": ["9m", "10m"]}, out=tmp_path / "out")
    assert frame["param_mean"].unique().tolist() == ["9m", "10m"]
    pd.testing.assert_frame_equal(requeue_sim.load(tmp_path / "out"), frame)
    runs = requeue_sim.load(tmp_path / "out", "runs").query("workload == '' and metric == 'wait_mean_s'")
    means = runs.groupby("variant", sort=False)["value"].mean()
    assert means.tolist() == pytest.approx(cluster_figure(frame, "wait_mean_s").tolist())


def test_names_come_back_from_the_csv_as_they_were(queue: Path, tmp_path: Path) -> None:
    queue.write_text(queue.read_text() + 'variants: {"+1 node": {workers.count: 9}, "NA": {}, "007": {}}')
    requeue_sim.run(queue, out=tmp_path / "out")
    assert requeue_sim.load(tmp_path / "out", "runs")["variant"].unique().tolist() == ["+1 node", "NA", "007"]


def test_errors_are_the_commands_own(queue: Path, tmp_path: Path) -> None:
    with pytest.raises(requeue_sim.Error, match=r"horizn.*horizon"):
        requeue_sim.run(queue, set={"horizn": "1d"})
    with pytest.raises(requeue_sim.Error, match="no finished result"):
        requeue_sim.load(tmp_path)


def test_a_missed_requirement_is_an_answer_and_overload_a_warning(queue: Path) -> None:
    with pytest.warns(requeue_sim.StudyWarning, match="overloaded"):
        frame = requeue_sim.run(queue, set={"workers.count": 2}, require="wait_mean_s<=1m")
    assert frame.attrs["requirements_met"] is False
    assert cluster_figure(frame, "wait_p99_s").tolist() == [math.inf]


def test_diff_fails_a_cluster_that_cannot_keep_up(queue: Path, tmp_path: Path) -> None:
    smaller = tmp_path / "smaller.yaml"
    smaller.write_text(queue.read_text().replace("count: 8", "count: 4"))
    with pytest.warns(requeue_sim.StudyWarning, match="overloaded"):
        frame = requeue_sim.diff(queue, smaller)
    assert frame.attrs["passed"] is False
    assert frame.attrs["changes"] == [{"key": "cluster.pools.workers.count", "old": 8, "new": 4}]
    assert cluster_figure(frame, "nodes_mean").to_dict() == {"old": 8, "new": 4}


def test_plan_finds_the_count_of_queueing_theory(queue: Path) -> None:
    assert erlang_wait(7, 5, 600) > 60 > erlang_wait(8, 5, 600)
    frame = requeue_sim.plan(queue, {"workers.count": "5..20"}, require="wait_mean_s<=60s", set={"horizon": "20d"})
    assert frame.attrs["best"] == {"workers.count": 8}


def test_plan_answers_for_each_rise_in_demand(queue: Path) -> None:
    assert erlang_wait(11, 10, 600) > 240 > erlang_wait(12, 10, 600)
    frame = requeue_sim.plan(queue, require="wait_mean_s<=240s", growth=[0, 1])
    assert [level["best"]["load"] for level in frame.attrs["levels"]] == [1, 2]
    assert frame.attrs["levels"][1]["best"]["params"] == {"workers.count": 12}


def test_tune_compares_the_best_with_the_baseline(queue: Path) -> None:
    frame = requeue_sim.tune(queue, {"perHour": [10, 20, 30]}, minimize="wait_mean_s")
    waits = cluster_figure(frame, "wait_mean_s")
    assert waits["best"] < waits["baseline"]


def test_quota_moves_gpus_to_the_team_that_waits() -> None:
    frame = requeue_sim.quota("team-quotas", require="each.wait_p95_s<=1h")
    gpus = {queue: quotas["nvidia.com/gpu"] for queue, quotas in frame.attrs["quotas"].items()}
    assert sum(gpus.values()) == 128 and gpus["vision"] > 48
    assert cluster_figure(frame, "wait_p95_s")["best"] <= 3600


def test_when_gives_a_row_for_each_waiting_job(tmp_path: Path) -> None:
    (tmp_path / "known.csv").write_text("job,runtime\neval-5,12m\ntune-3,2h\ntrain-3,3h\n")
    cluster = Path(__file__).parents[2] / "examples" / "saved-cluster.yaml"
    now = datetime.datetime(2026, 3, 2, 12, tzinfo=datetime.timezone.utc)
    frame = requeue_sim.when(cluster, now=now, durations=tmp_path / "known.csv", arrivals=0, out=tmp_path / "out")
    admitted = frame.set_index("job")["admitted_p50_s"]
    assert (admitted["eval-4"], admitted["pretrain"]) == (602, math.inf)
    pd.testing.assert_frame_equal(requeue_sim.load(tmp_path / "out"), frame)
