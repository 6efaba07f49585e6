from pathlib import Path

import pytest

# M/M/c with 8 one-CPU servers and ten-minute jobs.
QUEUE = """
apiVersion: requeue-sim/v1
kind: Scenario
description: How long do jobs wait?
horizon: 2d
replications: 6
cluster: {pools: {workers: {count: 8, allocatable: {cpu: 1, memory: 4Gi}, costPerHour: 1}}}
workloads:
  batch:
    pods: {count: 1, requests: {cpu: 1}}
    arrivals: {perHour: 30}
    runtime: {exponential: {mean: 10m}}
"""


@pytest.fixture
def queue(tmp_path: Path) -> Path:
    path = tmp_path / "queue.yaml"
    path.write_text(QUEUE)
    return path
