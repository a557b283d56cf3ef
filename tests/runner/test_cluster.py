import json
import sys

import pytest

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


def test_a_sweep_with_a_worker_killed_ends_as_a_local_one(sweeps, uninterrupted):
    from distributed import Client

    _, address = start_scheduler(sweeps)
    workers = [start_worker(sweeps, address) for _ in range(2)]
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=300)
    process = sweeps.start("--seeds", "0-199", "--scheduler", address)
    sweeps.until(lambda: len(sweeps.files()) >= 50 or process.poll() is not None)
    workers[0].kill()
    assert len(sweeps.files()) < 200

    assert process.wait() == 0, process.log.read_text()
    assert sweeps.stored() == uninterrupted
    assert len(sweeps.files("safetensors")) == 200


def test_checkpoints_come_back_and_only_the_guilty_run_fails(sweeps, uninterrupted, monkeypatch):
    from distributed import Client

    scheduler, address = start_scheduler(sweeps)
    start_worker(sweeps, address)
    checkpoints, save = [], store.Store.save_checkpoint
    monkeypatch.setattr(store.Store, "save_checkpoint", lambda *given: checkpoints.append(save(*given)))
    monkeypatch.setattr(sweep, "SLICE_SECONDS", 0)
    experiment = sweeps.folder / "experiment.toml"
    experiment.write_text(
        f"[[runs]]\ntask = '{sweeps.task('Dies')}'\n[[runs]]\ntask = '{sweeps.task()}'\nseeds = '0-5'"
    )
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=300)
        dead, *alive = sweeps.run([sweeps.task("Dies"), sweeps.task()], experiment=experiment, client=client)
        assert (dead.record.status, dead.record.reason) == (
            "failed",
            "Its worker died 3 times. The last exited with status 7.",
        )
        assert sweeps.outcomes(alive) == uninterrupted[:6]
        assert len(checkpoints) == 6 * 3
        guesses = sweeps.run(method=sweeps.method("Guess"), recipe=None, seconds=60, out=None, client=client)
        assert guesses[0].record.solved

        monkeypatch.setattr(store.Store, "save_checkpoint", lambda *_: scheduler.kill())
        with pytest.raises(InputError, match="scheduler is gone"):
            sweeps.run(seeds=9, client=client)
    assert len(sweeps.stored()) == 7


def test_an_address_that_is_none_is_refused(sweeps):
    with pytest.raises(InputError, match="No Dask scheduler answers at 'nonsense://127"):
        sweeps.run(client="nonsense://127.0.0.1")
