"""Warm workers for Snakemake's job threads. A worker that dies fails only its own job, and is replaced."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from queue import Empty, LifoQueue

from regpipe.errors import RegpipeError
from regpipe.pipeline.cache.store import Store
from regpipe.pipeline.execution.run_state import record_failure
from regpipe.pipeline.execution.worker_process import Briefing, Worker, WorkerProcess


class Pool:
    def __init__(self, store: Store) -> None:
        self._store = store
        # A chain of jobs stays with one worker, while the others import what later jobs need.
        self._idle: LifoQueue[Worker] = LifoQueue()

    def warm(self, count: int, likely_tasks: Sequence[str], started: WorkerProcess | None = None) -> None:
        """Add workers that import these tasks' libraries while they wait: from the started process, then new ones."""
        process = started or WorkerProcess(count)
        briefing = Briefing(str(self._store.root), min(count, process.capacity), likely_tasks, logs=True)
        for worker in process.employ(briefing):
            self._idle.put(worker)
        if more := count - briefing.workers:
            self.warm(more, likely_tasks)

    def perform(self, job: str) -> bool:
        try:
            worker = self._idle.get_nowait()
        except Empty:
            (worker,) = WorkerProcess().employ(Briefing(str(self._store.root)))
        if answer := worker.ask(job):
            self._idle.put(worker)
        else:
            worker.dismiss()
            status = "" if (code := worker.wait()) is None else f" (status {code})"
            message = f"a worker process died{status}, perhaps for lack of memory. Run again."
            record_failure(self._store, job, RegpipeError(message))
        return answer == "done"

    def close(self) -> None:
        workers = [self._idle.get() for _ in range(self._idle.qsize())]
        for worker in workers:
            worker.dismiss()
        for worker in workers:
            worker.wait()


@cache
def shared_pool(cache_folder: Path) -> Pool:
    """The one pool of this process: the engine warms it before the Snakefile is read."""
    return Pool(Store(cache_folder))
