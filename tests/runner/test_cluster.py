import json
import sys

import pytest

import nram_bench
from nram_bench.errors import InputError
from nram_bench.runner import sweep
from nram_bench.storage import store

pytestmark = pytest.mark.needs("dask")


def start_scheduler(sweeps):
    """On loopback. A task's first dead worker is its last, so that the sweep's own retries are used."""
    contact = sweeps.folder / "scheduler.json"
    program = (
        "import asyncio, distributed\n"
        "async def serve():\n"
        "    async with distributed.Scheduler(\n"
        "        host='127.0.0.1', port=0, dashboard_address='127.0.0.1:0', dashboard=False,\n"
        f"        allowed_failures=0, scheduler_file={str(contact)!r},\n"
        "    ) as scheduler:\n"
        "        await scheduler.finished()\n"
        "asyncio.run(serve())"
    )
    process = sweeps.spawn([sys.executable, "-c", program])
    sweeps.until(lambda: contact.exists() and contact.read_text().endswith("}"))
    return process, json.loads(contact.read_text())["address"]


def start_worker(sweeps, address):
    options = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
    options += ["--dashboard-address=127.0.0.1:0", f"--local-directory={sweeps.folder}"]
    return sweeps.spawn([sys.executable, "-m", "distributed.cli.dask_worker", address, *options])


@pytest.mark.full
def test_a_sweep_with_a_worker_killed_ends_as_a_local_one(sweeps, uninterrupted):
    from distributed import Client

    _, address = start_scheduler(sweeps)
    workers = [start_worker(sweeps, address) for _ in range(2)]
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=300)
    process = sweeps.start("--seeds", "0-59", "--scheduler", address)
    sweeps.until(lambda: len(sweeps.files()) >= 15 or process.poll() is not None)
    workers[0].kill()
    assert len(sweeps.files()) < 60

    assert process.wait() == 0, process.log.read_text()
    assert sweeps.stored() == uninterrupted
    assert len(sweeps.files("safetensors")) == 60


def test_checkpoints_come_back_and_files_need_no_shared_disk(sweeps, uninterrupted, monkeypatch):
    from distributed import Client

    scheduler, address = start_scheduler(sweeps)
    start_worker(sweeps, address)
    checkpoints, save = [], store.Store.save_checkpoint
    monkeypatch.setattr(store.Store, "save_checkpoint", lambda *given: checkpoints.append(save(*given)))
    monkeypatch.setattr(sweep, "SLICE_SECONDS", 0)
    sums = sweeps.folder / "sums.csv"
    sums.write_text("a,b,total\n" + "".join(f"{a},{7 * a % 11},{a + 7 * a % 11}\n" for a in range(60)))
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=300)
        assert sweeps.outcomes(sweeps.run(seeds="0-5", client=client)) == uninterrupted[:6]
        assert len(checkpoints) == 6 * 3
        task = nram_bench.load_task(sums)
        sums.unlink()
        ((record, _),) = sweeps.run(
            task, method=sweeps.method("Adds"), recipe=None, seconds=60, client=client
        )
        assert (record.solved, record.task_source) == (True, "sums.csv")

        monkeypatch.setattr(store.Store, "save_checkpoint", lambda *_: scheduler.kill())
        with pytest.raises(InputError, match="scheduler is gone"):
            sweeps.run(seeds=9, client=client)
    assert len(sweeps.stored()) == 7


def test_an_address_that_is_none_is_refused(sweeps):
    with pytest.raises(InputError, match="No Dask scheduler answers at 'nonsense://127"):
        sweeps.run(client="nonsense://127.0.0.1")
