"""Shards on Dask workers. They share no disk with the client: files travel with the tasks and the results."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from distributed import Client, as_completed

from ._command import Error, Json, PathLike, call, flags, repeated

Files = Mapping[str, bytes]
SHARDS_PER_THREAD = 4


def run_on(
    client: Client,
    scenario: PathLike,
    options: list[str],
    *,
    shards: int | None,
    threads: int | None,
    out: PathLike | None,
    force: bool,
) -> Json:
    """With `out`, finished shards wait in OUT.shards until all are merged, so that the same call can go on."""
    if shards is not None and shards < 1:
        raise Error("shards must be 1 or more")
    study = call("run", [*options, "--dry-run"], [scenario])
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch) / "shards" if out is None else Path(f"{Path(out).resolve()}.shards")
        store = home / study["study"]
        count = min(shards or earlier_count(store) or default_count(client), study["runs"])
        folders = [store / f"{index}-of-{count}" for index in range(count)]
        gather(client, study, folders, threads or 1)
        result = call("merge", flags(out=out, force=force), folders)
        shutil.rmtree(store)
        if not any(home.iterdir()):
            home.rmdir()
        return result


def earlier_count(store: Path) -> int | None:
    return max((int(folder.name.split("-")[-1]) for folder in store.glob("*-of-*")), default=None)


def default_count(client: Client) -> int:
    # A cluster that scales on demand has no workers until it has tasks.
    return SHARDS_PER_THREAD * (sum(client.nthreads().values()) or 16)


def gather(client: Client, study: Json, folders: list[Path], threads: int) -> None:
    # As the result of a task, and not scattered, the inputs are sent again if the worker that holds them dies.
    inputs = client.submit(tuple, list(input_files(study).items()), pure=False)
    options = [*repeated("require", study["design"]["requirements"]), *flags(threads=threads)]
    pending = {
        client.submit(run_shard, inputs, options, f"{index}/{len(folders)}", pure=False): folder
        for index, folder in enumerate(folders)
        if not folder.exists()
    }
    try:
        for future in as_completed(pending, loop=client.loop):
            keep(future.result(), study, pending.pop(future))
    finally:
        client.cancel([inputs, *pending])


def input_files(study: Json) -> Files:
    """The resolved scenario, and the files that it still names."""
    return {"scenario.yaml": study["portable"].encode()} | {
        name: Path(path).read_bytes() for name, path in study["files"].items()
    }


def run_shard(inputs: tuple[tuple[str, bytes], ...], options: list[str], shard: str) -> Files:
    """Runs on a worker."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write(dict(inputs), folder)
        call("run", [*options, *flags(shard=shard, out="shard")], ["scenario.yaml"], folder)
        return {path.name: path.read_bytes() for path in (folder / "shard").iterdir()}


def keep(files: Files, study: Json, folder: Path) -> None:
    """Saves a shard as if it had run here, so that the result names this machine's files and not a worker's copies."""
    label = json.loads(files["shard.json"])
    if label["study"] != study["study"]:
        raise Error(f"a worker ran another study with requeue-sim {label['version']}; install one version everywhere")
    local = {"shard.json": json.dumps({**label, "design": study["design"]}), "scenario.yaml": study["scenario"]}
    unfinished = folder.with_name("unfinished")
    write({**files, **{name: text.encode() for name, text in local.items()}}, unfinished)
    unfinished.rename(folder)


def write(files: Files, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / Path(name).name).write_bytes(content)
