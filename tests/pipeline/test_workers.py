"""Workers that share a process by forking still live, fail and end one by one."""

import json

import psutil
import pytest

from regpipe.pipeline.cache.store import Store
from regpipe.pipeline.execution import launching, worker_process
from regpipe.pipeline.execution.pool import Pool
from regpipe.pipeline.execution.run_state import recorded_failure
from tests.pipeline import SPEC, eventually, is_gone, start_study

# Each analysis holds its worker until the test lets go, so the two must be in different workers.
HELD_STEP = """
import json, os, pathlib, time
import numpy
def wait(frame):
    root = pathlib.Path({root!r})
    (root / "{name}.part").write_text(json.dumps([os.getpid(), numpy.random.random()]))
    (root / "{name}.part").rename(root / "{name}.json")
    while (root / "hold").exists():
        time.sleep(0.02)
    return frame
"""


def start_two_held_analyses(project):
    """Return the run, and by analysis its worker and the number that this drew."""
    start_study(project).write("hold", "")
    for name in ("study", "other"):
        project.write(f"analyses/{name}.py", HELD_STEP.format(root=str(project.root), name=name))
        project.write(f"analyses/{name}.yaml", SPEC.replace("derive: {x2: x^2}", f"python: {name}.py:wait"))
    run = project.start("run", "--format", "json", "--allow-code", "--cores", 2)
    workers, draws = {}, {}
    for name in ("study", "other"):
        eventually((project.root / f"{name}.json").exists)
        pid, draws[name] = json.loads((project.root / f"{name}.json").read_text())
        workers[name] = psutil.Process(pid)
    return run, workers, draws


@pytest.mark.parametrize("victim", [0, 1], ids=["the parent", "the forked one"])
def test_a_killed_worker_leaves_the_other_at_its_job(project, victim):
    run, workers, draws = start_two_held_analyses(project)
    assert draws["study"] != draws["other"]
    processes = psutil.Process(run.pid).children(recursive=True)
    killed = sorted(workers, key=lambda name: len(workers[name].parents()))[victim]
    workers[killed].kill()
    eventually(lambda: is_gone(workers[killed]))
    (project.root / "hold").unlink()
    assert "worker process died" in run.communicate(timeout=120)[1]
    statuses = {name: project.read_json("run.json", name)["status"] for name in workers}
    assert statuses == {name: "failed" if name == killed else "ok" for name in workers}
    eventually(lambda: all(map(is_gone, processes)))


@pytest.mark.parametrize(("most", "processes"), [(1, 3), (2, 2), (3, 1)])
def test_a_pool_starts_as_few_processes_as_will_hold_its_workers(tmp_path, monkeypatch, most, processes):
    monkeypatch.setattr(worker_process, "MOST_WORKERS", most)
    store, before = Store(tmp_path), set(psutil.Process().children())
    store.clear_scratch()
    pool = Pool(store)
    pool.warm(3, [])
    started = set(psutil.Process().children()) - before
    assert len(started) == processes

    def family():
        return [one for process in started for one in (process, *process.children())]

    workers = eventually(lambda: len(family()) == 3 and family())
    assert not pool.perform("fit/0.json")
    assert "was removed or damaged" in recorded_failure(store, "fit/0.json")[0].message
    pool.close()
    assert not any(one.is_running() for one in workers)


@pytest.mark.parametrize("cold", [False, True])
def test_an_engine_that_gets_no_order_leaves_no_process(cold):
    engine = launching.Engine()
    child = psutil.Process(engine.start(cold=cold).pid)
    workers = eventually(child.children) if cold else []
    engine.stop()
    assert not any(one.is_running() for one in (child, *workers))
