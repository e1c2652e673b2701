"""Tests against a real scheduler and workers, on the loopback interface."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import distributed
import pytest

import compositor
from compositor.cli.main import main
from compositor.jobs.execution import dask_runner

LOOPBACK_ARGUMENTS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
TIMEOUT_SECONDS = 600  # On a loaded machine, a new worker takes minutes to import and compile its code.


def wait_until(condition):
    """Poll `condition`, and return its first truthy result."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and three workers, with their processes by name."""
    directory = tmp_path_factory.mktemp("cluster")
    scheduler_file = directory / "scheduler.json"
    processes = {}

    def start_process(name, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", scheduler_file]
        with (directory / f"{name}.log").open("w") as log:
            processes[name] = subprocess.Popen(
                [*command, *LOOPBACK_ARGUMENTS], cwd=directory, stdout=log, stderr=log
            )

    try:
        start_process("scheduler", "scheduler", "--port", "0")
        for name in ("one", "two", "three"):
            start_process(name, "worker", "--no-nanny", "--nthreads", "1", "--name", name)
        scheduler_json = wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text())
        address = json.loads(scheduler_json)["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(3, TIMEOUT_SECONDS)
            yield SimpleNamespace(address=address, client=client, processes=processes)
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def test_enhance_writes_identical_file_when_worker_is_killed_during_chunk(
    workspace, cluster, chunked_output_path
):
    def list_rendering_workers():
        assert not job.done(), job.result()
        workers = cluster.client.scheduler_info()["workers"]
        task_keys_by_address = cluster.client.run(
            lambda dask_worker: [task.key for task in dask_worker.state.executing]
        )
        return [
            workers[address]["name"]
            for address, task_keys in task_keys_by_address.items()
            if any("render" in task_key for task_key in task_keys)
        ]

    options = compositor.Options(chunk_seconds=1)
    with ThreadPoolExecutor() as executor:
        job = executor.submit(
            compositor.enhance, "talk.mp4", "deck.pdf", "out.mp4", options=options, scheduler=cluster.address
        )
        cluster.processes[wait_until(list_rendering_workers)[0]].kill()
        job.result()
    assert Path("out.mp4").read_bytes() == chunked_output_path.read_bytes()
    assert not Path("out.mp4.chunks").exists()


def test_batch_runs_on_workers_and_reports_their_errors(workspace, cluster, lecture, capsys):
    Path("jobs.csv").write_text("video,deck,output\ntalk.mp4,,good\ntalk.mp4,plan.json,bad\n")
    assert main(["batch", "jobs.csv", "-o", "out", "--scheduler", cluster.address]) == 1
    assert Path("out/good.mp4").read_bytes() == lecture.output_path.read_bytes()
    (error_line,) = capsys.readouterr().err.splitlines()
    assert "PDF" in error_line


def test_render_plan_raises_cluster_error_when_no_scheduler_listens(workspace, monkeypatch):
    monkeypatch.setattr(dask_runner, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        host, port = unused_socket.getsockname()
        with pytest.raises(compositor.ClusterError, match="no scheduler answers"):
            compositor.render_plan("plan.json", "out.mp4", scheduler=f"tcp://{host}:{port}")
