"""The `requeue-sim` command from Python, with results as pandas frames.

>>> import requeue_sim
>>> frame = requeue_sim.run("requeue-growth", replications=4)
>>> frame.query("workload == '' and metric == 'time_to_ready_mean_s'")
>>> frame.attrs["finding"]
"""

from ._command import Error, StudyWarning
from ._files import calibrate, explain, init, place, trace, validate
from ._studies import diff, load, pack, plan, quota, run, tune, when

__all__ = [
    "Error",
    "StudyWarning",
    "calibrate",
    "diff",
    "explain",
    "init",
    "load",
    "pack",
    "place",
    "plan",
    "quota",
    "run",
    "trace",
    "tune",
    "validate",
    "when",
]
