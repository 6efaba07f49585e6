from pathlib import Path

import pytest

import requeue_sim

JOB = """
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "train:1", resources: {requests: {cpu: 3}}}]
"""
NODE = "---\n{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {allocatable: {cpu: %d, pods: 110}}}\n"
POD = """
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {containers: [{name: main, image: "web:1", resources: {requests: {cpu: 3}}}]}
"""


def write(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


@pytest.fixture
def nodes(tmp_path: Path) -> Path:
    return write(tmp_path / "nodes.yaml", NODE % ("small", 2) + NODE % ("large", 8))


@pytest.mark.filterwarnings("ignore::requeue_sim.StudyWarning")
def test_init_writes_a_scenario_that_runs_from_another_folder(
    nodes: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    write(tmp_path / "job.yaml", JOB)
    (tmp_path / "studies").mkdir()
    monkeypatch.chdir(tmp_path)
    study = requeue_sim.init("job.yaml", nodes.name, to="studies/study.yaml")
    events = requeue_sim.trace(study, job="train-0")
    assert events.query("event == 'pod_scheduled'")["node"].tolist() == ["large", "large"]


def test_explain_gives_the_size_of_a_job(tmp_path: Path) -> None:
    assert requeue_sim.explain(write(tmp_path / "job.yaml", JOB))["workloads"]["train"]["cpu_milli"] == 6000


def test_validate_has_a_row_for_each_error(queue: Path) -> None:
    assert requeue_sim.validate(queue).empty
    errors = requeue_sim.validate(write(queue, queue.read_text().replace("horizon", "horizn")))
    assert errors[["line", "field"]].to_numpy().tolist() == [[5, "horizn"]]


def test_place_says_why_a_node_was_refused(nodes: Path, tmp_path: Path) -> None:
    placed = requeue_sim.place(nodes, write(tmp_path / "pod.yaml", POD)).iloc[0]
    assert placed["node"] == "large"
    assert "cpu" in placed["rejected"]["small"]


@pytest.mark.filterwarnings("ignore::requeue_sim.StudyWarning")
def test_pack_fills_the_node_that_fits(nodes: Path, tmp_path: Path) -> None:
    frame = requeue_sim.pack(nodes, write(tmp_path / "pod.yaml", POD), policy="most-allocated", replications=2)
    assert frame.query("workload == '' and metric == 'cpu_allocation'")["mean"].tolist() == [pytest.approx(0.6)]


@pytest.mark.filterwarnings("ignore::requeue_sim.StudyWarning")
def test_calibrate_fits_the_load_of_a_table(queue: Path, tmp_path: Path) -> None:
    history = write(tmp_path / "jobs.csv", "came,took,cpu\n" + "".join(f"{300 * job},10,1\n" for job in range(300)))
    columns = {"submitted": "came", "runtime": "took in m"}
    fitted = requeue_sim.calibrate(history, queue, to=tmp_path / "fit.yaml", columns=columns, out=tmp_path / "check")
    allocation = requeue_sim.run(fitted).query("workload == '' and metric == 'cpu_allocation'")["mean"].item()
    assert allocation == pytest.approx(2 / 8, rel=0.1)
    assert requeue_sim.load(tmp_path / "check").attrs["verdict"] == "inconclusive"
