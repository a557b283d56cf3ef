"""Every second is counted, and nothing goes on for ever. The seconds here are lower bounds."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import nram_bench
from nram_bench import InputError, Method
from nram_bench.evaluation.scores import NOT_ENDED
from nram_bench.runner import attempts, supervisor, watchdog
from nram_bench.runner.tree import Usage

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="Only Linux hands orphans to the run.")

RIGHT = "write(0, read(1) + 1); halt"
WRONG = "write(0, read(1)); halt"
BURN = "import time\nwhile time.process_time() < 0.3: pass"


def method_of(attempt, **members):
    return type("Mine", (Method,), {"name": "mine", "attempt": lambda _, *given: attempt(*given), **members})


def is_over(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def list_busy_children():
    return [each for each in psutil.Process().children(recursive=True) if each.status() == "running"]


@pytest.fixture(autouse=True)
def short_patience(monkeypatch):
    monkeypatch.setattr(watchdog, "_CLEANUP_SECONDS", 0.2)
    monkeypatch.setattr(supervisor, "_EXTRA_CPU_SECONDS", 0.1)


@pytest.mark.parametrize("start_method", ["fork", "spawn", "forkserver"])
def test_a_living_pools_time_is_the_runs(learn, start_method):
    ((record, _),) = learn("Pooled", seconds=60, overrides={"start_method": start_method})
    assert record.solved, record.reason
    assert record.found_seconds >= record.history[0].counters["burnt"] - 0.05 >= 0.25


def test_a_model_that_a_pool_finds_after_the_budget_does_not_count(learn):
    ((record, model),) = learn("Pooled", seconds=0.1, overrides={"work": 0.3})
    assert (record.status, record.ended_by, model) == ("finished", "seconds", None)


def test_a_pool_that_the_caller_made_beforehand_counts_and_is_left_alive(learn):
    def attempt(problem, rng):
        pool.apply(exec, [BURN, {}])
        yield RIGHT

    with multiprocessing.get_context("fork").Pool(1) as pool:
        worker = pool.apply(os.getpid)
        ((record, _),) = learn(method_of(attempt), seconds=60)
        assert record.found_seconds >= 0.2
        assert pool.apply(os.getpid) == worker


def start_daemon():
    """Return a pipe that closes when a detached grandchild has finished computing."""
    command = ["sh", "-c", '"$0" -S -c "$1" &', sys.executable, BURN]
    parent = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    parent.wait()
    return parent.stdout


def start_unreaped():
    return subprocess.Popen([sys.executable, "-S", "-c", BURN], stdout=subprocess.PIPE).stdout


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("start", [start_daemon, start_unreaped])
def test_the_time_of_a_process_that_nobody_waits_for_is_the_runs(learn, start, monkeypatch):
    monkeypatch.setattr("nram_bench.runner.tree._LEAST_SCAN_INTERVAL", 60)  # As on a crowded computer.

    def attempt(problem, rng):
        with start() as pipe:
            pipe.read()
        yield RIGHT

    before = set(psutil.Process().children())
    ((record, _),) = learn(method_of(attempt), seconds=60)
    assert record.found_seconds >= 0.25
    assert set(psutil.Process().children()) <= before


def test_the_time_of_a_child_that_the_system_reaps_is_the_runs(learn):
    def attempt(problem, rng):
        command = [sys.executable, "-S", "-c", f"{BURN}\nprint(flush=True); input()"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            yield WRONG
            child.communicate(b"\n")
        yield RIGHT

    handler = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        ((record, _),) = learn(method_of(attempt), seconds=60)
    finally:
        signal.signal(signal.SIGCHLD, handler)
    assert record.solved
    assert record.cpu_seconds >= 0.25


def test_a_child_stays_on_the_clock_during_a_callback(learn):
    pipes = []

    def attempt(problem, rng):
        command = [sys.executable, "-S", "-c", f"input()\n{BURN}\nprint(flush=True); input()"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:
            pipes.extend([child.stdin, child.stdout])
            yield RIGHT

    def let_it_work(validation):
        pipes[0].write(b"\n")
        pipes[1].readline()
        pipes[0].write(b"\n")

    ((record, _),) = learn(method_of(attempt), seconds=60, callback=let_it_work)
    assert record.cpu_seconds >= 0.25


def test_what_the_caller_starts_is_left_alone(learn):
    processes = [subprocess.Popen(["sleep", "600"])]
    finished = threading.Event()

    def compute():
        while not finished.is_set():
            pass

    thread = threading.Thread(target=compute)

    def start_more(validation):
        processes.append(subprocess.Popen(["sleep", "600"]))
        thread.start()

    try:
        learn(method_of(lambda *_: iter([RIGHT])), seconds=60, callback=start_more)
        assert [process.poll() for process in processes] == [None, None]
        assert thread.is_alive()
    finally:
        finished.set()
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.parametrize(
    "way", ["spin", "swallow", "wait_for_a_shell", "wait_for_a_thread", "wait_for_a_pool"]
)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_method_that_never_asks_is_stopped_in_the_callers_process(learn, way):
    ((record, _),) = learn("Stubborn", seconds=0.2, overrides={"way": way})
    assert (record.status, record.ended_by, record.attempts) == ("finished", "seconds", 1), record.reason
    assert (record.solved, record.found_offers) == (True, 1)
    assert record.found_seconds < 0.2 < record.cpu_seconds
    assert not list_busy_children()
    assert "spinning" not in [thread.name for thread in threading.enumerate()]


def test_a_run_outside_the_main_thread_is_stopped_too(learn):
    with ThreadPoolExecutor(1) as pool:
        ((record, _),) = pool.submit(learn, "Stubborn", seconds=0.2).result()
    assert (record.ended_by, record.solved) == ("seconds", True)


def test_compiled_code_is_killed_in_a_worker_and_the_offer_survives(learn):
    ((record, model),) = learn("Stubborn", seconds=0.2, overrides={"way": "hold_the_lock"}, jobs=1)
    assert (record.status, record.ended_by, record.solved) == ("finished", "seconds", True)
    assert (record.attempts, record.validations, record.history[0].outcome) == (1, 2, "budget")
    assert record.cpu_seconds > 0.2
    assert model is not None


def test_a_method_that_waits_meets_the_wall_limit_and_is_charged_no_cpu(learn):
    ((record, _),) = learn("Stubborn", seconds=60, overrides={"way": "sleep", "wall_seconds": 1})
    assert (record.status, record.ended_by, record.solved) == ("finished", "wall_seconds", True)
    assert record.seconds >= 1
    assert record.waited_seconds > record.cpu_seconds


def test_a_run_that_cannot_get_a_processor_is_no_result():
    attempts.require_fair_share(0, Usage(cpu=1, wall=40, queued=2))
    with pytest.raises(InputError, match="too busy"):
        attempts.require_fair_share(0, Usage(cpu=1, wall=40, queued=38))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_daemon_ends_with_the_sweep_even_if_its_worker_is_in_compiled_code(sweeps, ending):
    sweep = sweeps.start("--method", sweeps.method("Detaches"), "--seconds", "600", recipe="default")
    file = sweeps.folder / "daemon.pid"
    sweeps.until(lambda: file.exists() or sweep.poll() is not None)
    pids = [int(file.read_text()), *(each.pid for each in sweep.children(recursive=True))]
    sweep.send_signal(ending)
    status = sweep.wait(timeout=300)
    sweeps.until(lambda: all(map(is_over, pids)))
    assert not sweeps.files()
    if ending == signal.SIGINT:
        assert status == 130
        assert sweep.log.read_text().splitlines() == [
            f"Stopped. Finished runs are in {sweeps.out}, and the same command carries on."
        ]


def test_ctrl_c_in_the_callers_process_ends_what_the_method_started(learn):
    children = []

    def attempt(problem, rng):
        children.append(subprocess.Popen(["sleep", "600"], start_new_session=True))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn(method_of(attempt), seconds=60)
    assert is_over(children[0].pid)
    children[0].wait()


@pytest.mark.parametrize(
    "ask",
    [
        lambda problem: problem.sample(np.random.RandomState(0), 1, 1),
        lambda problem: problem.prompt(np.random.RandomState(0)),
        lambda problem: problem.level_error(nram_bench.compile_program(RIGHT), 1),
        lambda problem: problem.description(),
        lambda problem: problem.offer(RIGHT, 0),
    ],
)
def test_prepare_learns_nothing_of_the_task(learn, ask):
    method = method_of(lambda *_: iter([RIGHT]), prepare=lambda _, problem: ask(problem))
    ((record, _),) = learn(method, seconds=60)
    assert (record.status, record.solved) == ("failed", False)
    assert "`prepare` is off the clock" in record.reason


def test_what_check_learns_does_not_reach_a_run(learn):
    class Eager(Method):
        name = "eager"

        def __init__(self):
            self.programs = [WRONG]

        def check(self, problem):
            self.programs.append(RIGHT)

        def attempt(self, problem, rng):
            yield from self.programs

    assert not learn(Eager(), overrides="attempts=1")[0].record.solved


def test_a_prepare_that_never_ends_meets_its_cap(learn):
    method = method_of(lambda *_: iter([RIGHT]), prepare=lambda *_: time.sleep(600))
    ((record, _),) = learn(method, seconds=1, overrides="compile_seconds=0.1")
    assert (record.status, record.ended_by, record.cpu_seconds) == ("failed", "compile_seconds", 0)
    assert "budget.compile_seconds" in record.reason


@pytest.mark.parametrize(("cap", "is_solved"), [(1000, True), (250, False)])
def test_compiling_in_mid_attempt_is_off_the_clock_up_to_its_cap(learn, monkeypatch, cap, is_solved):
    now = [0.0]
    monkeypatch.setattr("time.process_time", lambda: now[0])

    def attempt(problem, rng):
        yield WRONG
        for _ in range(4):
            with nram_bench.compiling():
                now[0] += 100
        yield RIGHT

    ((record, model),) = learn(method_of(attempt), seconds=10, overrides={"compile_seconds": cap})
    assert (record.solved, record.ended_by) == (is_solved, None if is_solved else "compile_seconds")
    assert model is not None
    assert record.cpu_seconds < 10


def test_a_predictor_that_came_in_time_is_validated_past_the_budget(learn, monkeypatch):
    late = []
    monkeypatch.setattr("time.process_time", lambda: 15.0 * bool(late))

    def predict(start):
        late.append(True)
        return (np.roll(start, -1, axis=1) + 1) % start.shape[1]

    ((record, _),) = learn(method_of(lambda *_: iter([predict])), seconds=10)
    assert record.solved
    assert record.found_seconds < 10 < record.cpu_seconds


@pytest.mark.parametrize(
    ("way", "jobs"),
    [
        ("sleep", None),
        pytest.param("spin", None, marks=pytest.mark.full),
        pytest.param("hold_the_lock", 1, marks=pytest.mark.full),
    ],
)
def test_a_final_test_that_never_ends_keeps_the_scores_before_it(learn, way, jobs):
    overrides = {"way": way, "test_seconds": 1.5}
    ((record, _),) = learn("StuckInTest", task="access", seconds=60, overrides=overrides, jobs=jobs)
    assert (record.status, record.fit, record.solved, record.robust) == ("finished", True, True, False)
    assert record.notes["robust"] == NOT_ENDED


@pytest.mark.full
def test_a_final_test_that_kills_its_worker_keeps_the_scores_before_it(learn):
    ((record, _),) = learn("StuckInTest", task="access", seconds=60, overrides={"way": "die"}, jobs=1)
    assert (record.status, record.solved, record.robust) == ("finished", True, False)
    assert record.notes["robust"] == "the process of its test exited with status 9"


def test_a_pool_can_be_given_the_problem(learn):
    def attempt(problem, rng):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            batch = pool.apply(problem.sample, [np.random.RandomState(1), 1, 3])
        assert np.array_equal(batch.start, problem.sample(np.random.RandomState(1), 1, 3).start)
        yield RIGHT

    ((record, _),) = learn(method_of(attempt), seconds=60)
    assert record.solved, record.reason
