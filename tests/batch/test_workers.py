"""Processes are really killed here. A scan that is a pipe stops its worker at a known place."""

import json
import multiprocessing
import os
import select
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from regkit import RegkitError, register_batch, write_image
from regkit.batch import Workers
from regkit.cli import main
from tests.tiles import slide

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs named pipes and /proc")

# dask's HTTP server cannot be switched off, so it too is bound to loopback, and given no routes.
NODE = """
import asyncio, sys

def loopback_only(event, arguments):
    if event in ("socket.bind", "socket.connect") and arguments[1][0] != "127.0.0.1":
        raise SystemExit(f"{event} {arguments[1]}")

import dask
from distributed import Scheduler, Worker
sys.addaudithook(loopback_only)
dask.config.set({"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []})

async def serve():
    local = dict(host="127.0.0.1", port=0, protocol="tcp", dashboard=False, dashboard_address="127.0.0.1:0")
    node = Worker(sys.argv[1], nthreads=1, **local) if sys.argv[1:] else Scheduler(**local)
    async with node:
        print(node.address, flush=True)
        await node.finished()

asyncio.run(serve())
"""


def recorded(folder="out"):
    events = map(json.loads, Path(folder, "records.jsonl").read_text().splitlines())
    return sorted(event["pair"]["name"] for event in events if "pair" in event)


def reads(process, name):
    with suppress(FileNotFoundError):
        return any(
            link.resolve() == Path(name).resolve() for link in Path(f"/proc/{process.pid}/fd").iterdir()
        )


def kill_reader(study, name, processes):
    """Kill the worker that has stopped at this scan, and put the scan back."""
    with study.stalled(name):
        while not (readers := [process for process in processes() if reads(process, name)]):
            pass
        study.mend(name)
        readers[0].kill()


def start(stack, *arguments, **options):
    process = stack.enter_context(subprocess.Popen([sys.executable, *arguments], text=True, **options))
    stack.callback(process.kill)
    return process


def test_a_call_that_kills_its_worker_costs_only_itself():
    with Workers(1) as workers:
        fatal, after = workers.submit(os._exit, 1), workers.submit(abs, -2)
        assert after.result() == 2
        with pytest.raises(RegkitError, match="its worker died"):
            fatal.result()


def test_a_standard_pool_that_breaks_loses_no_pair(study):
    pairs = study.table(2)
    study.stall("1.png")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool, ThreadPoolExecutor(1) as side:
        killing = side.submit(kill_reader, study, "1.png", multiprocessing.active_children)
        assert register_batch(pairs, "out", executor=pool).ok
        killing.result()
    assert recorded() == ["0.png", "1.png"]


def test_a_killed_run_resumes_to_the_same_table(study):
    study.table(4)
    register_batch("pairs.csv", "unbroken")
    study.stall("2.png")
    with ExitStack() as stack:
        run = start(
            stack, "-m", "regkit", "batch", "pairs.csv", "-o", "out", "-j1", stderr=subprocess.DEVNULL
        )
        pipe = stack.enter_context(study.stalled("2.png"))
        while len(recorded()) < 2:
            assert run.poll() is None
        run.kill()
        hang_up = select.poll()
        hang_up.register(pipe, select.POLLERR)
        assert hang_up.poll(60_000), "the worker outlived its parent"
    study.mend("2.png")
    (drafts,) = Path("out/aligned").glob(".regkit-*")
    (drafts / "3.png").write_text("written, but not yet put in place")
    assert register_batch("pairs.csv", "out").resumed == 2
    assert recorded() == sorted(path.name for path in Path("out/aligned").iterdir())
    for name in ("summary.csv", "index.html", "aligned/3.png"):
        assert Path("out", name).read_bytes() == Path("unbroken", name).read_bytes()


def test_a_mosaic_runs_on_a_cluster(study):
    pytest.importorskip("distributed")
    Path("tiles").mkdir()
    for number, tile in enumerate(slide(2, 3).tiles):
        write_image(f"tiles/{number}.tif", tile)
    with ExitStack() as stack:
        address = start(stack, "-c", NODE, stdout=subprocess.PIPE).stdout.readline().strip()
        worker = start(stack, "-c", NODE, address, stdout=subprocess.PIPE, cwd="tiles")
        assert worker.stdout.readline().startswith("tcp://127.0.0.1:")
        for name, where in {"here": [], "there": ["--scheduler", address]}.items():
            assert main(["mosaic", "tiles", "--grid", "2x3", "--table", f"{name}.csv", *where]) == 0
    assert Path("here.csv").read_text() == Path("there.csv").read_text()


def test_a_cluster_that_loses_a_worker_gives_the_same_table(study):
    pytest.importorskip("distributed")
    study.table(6)
    register_batch("pairs.csv", "local")
    study.stall("3.png")
    with ExitStack() as stack, ThreadPoolExecutor(1) as side:
        address = start(stack, "-c", NODE, stdout=subprocess.PIPE).stdout.readline().strip()
        workers = [start(stack, "-c", NODE, address, stdout=subprocess.PIPE, cwd="local") for _ in range(2)]
        for node in (address, *(worker.stdout.readline() for worker in workers)):
            assert node.startswith("tcp://127.0.0.1:")
        killing = side.submit(kill_reader, study, "3.png", lambda: workers)
        assert main(["batch", "pairs.csv", "-o", "out", "--scheduler", address]) == 0
        killing.result()
        assert {worker.poll() for worker in workers} == {None, -9}
    assert recorded() == [f"{n}.png" for n in range(6)]
    assert study.summary() == study.summary("local")


@pytest.mark.skipif(sys.platform != "linux", reason="forks only on Linux")
def test_a_forked_worker_that_dies_costs_only_its_own_call():
    code = """
import multiprocessing, os, time
from regkit.batch import Workers
with Workers.forked(2) as workers:
    print(*(type(child).__name__ for child in multiprocessing.active_children()))
    calls = [workers.submit(time.sleep, 0.2), workers.submit(os._exit, 1), workers.submit(abs, -2)]
    print(calls[0].result(), type(calls[1].exception()).__name__, calls[2].result())
"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert said.stdout.splitlines() == ["ForkProcess ForkProcess", "None RegkitError 2"]
