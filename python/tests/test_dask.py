import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import requeue_sim
from requeue_sim._command import call


@pytest.fixture(scope="module")
def client() -> Iterator[Client]:
    # Even with no dashboard the scheduler serves a health page, by default on a fixed port.
    health = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": health}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster, Client(cluster) as own:
        yield own


def files_of(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_workers_need_none_of_the_clients_files(client: Client, queue: Path, tmp_path: Path) -> None:
    call("run", ["--jobs", f"--out={tmp_path / 'my history'}"], [queue])
    replay = tmp_path / "replay.yaml"
    text = queue.read_text().replace("{perHour: 30}", "{history: my history/jobs.csv}")
    replay.write_text(text[: text.index("    runtime:")])
    expected = requeue_sim.run(replay, require="wait_mean_s<=1h")
    submit = client.submit

    def submit_without_files(task: Callable[..., object], *arguments: object, pure: bool) -> object:
        for path in (replay, tmp_path / "my history" / "jobs.csv"):
            path.unlink(missing_ok=True)
        return submit(task, *arguments, pure=pure)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "submit", submit_without_files)
        frame = requeue_sim.run(replay, require="wait_mean_s<=1h", client=client)
    pd.testing.assert_frame_equal(frame, expected)
    assert frame.attrs == expected.attrs


def test_finished_shards_outlive_a_failed_call(client: Client, queue: Path, tmp_path: Path) -> None:
    (tmp_path / "taken" / "mine").mkdir(parents=True)
    with pytest.raises(requeue_sim.Error, match="is not empty"):
        requeue_sim.run(queue, client=client, out=tmp_path / "taken")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("requeue_sim._cluster.run_shard", None)
        frame = requeue_sim.run(queue, client=client, out=tmp_path / "taken", force=True)
    pd.testing.assert_frame_equal(frame, requeue_sim.run(queue))


def test_killing_a_worker_midway_changes_nothing(client: Client, queue: Path, tmp_path: Path) -> None:
    pids = client.run(os.getpid)
    finished_at_kill: list[int] = []

    def finished() -> int:
        return len(list(tmp_path.glob("dask.shards/*/*-of-*")))

    def kill_after_two_shards() -> None:
        deadline = time.monotonic() + 120
        while finished() < 2 and time.monotonic() < deadline:
            time.sleep(0.005)
        os.kill(min(pids.values()), signal.SIGKILL)
        finished_at_kill.append(finished())

    def run(out: str, client: Client | None) -> pd.DataFrame:
        vary, longer = {"workers.count": [7, 8, 9]}, {"horizon": "200d"}
        shards = None if client is None else 24
        return requeue_sim.run(
            queue, set=longer, vary=vary, replications=8, out=tmp_path / out, client=client, shards=shards
        )

    killer = threading.Thread(target=kill_after_two_shards)
    killer.start()
    frame = run("dask", client)
    killer.join()
    assert 2 <= finished_at_kill[0] < 24
    assert min(pids.values()) not in client.run(os.getpid).values()
    pd.testing.assert_frame_equal(frame, run("local", None))
    assert files_of(tmp_path / "dask") == files_of(tmp_path / "local")
    assert not (tmp_path / "dask.shards").exists()
