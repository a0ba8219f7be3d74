"""Where trials run: in this process, in processes of our own, or on the user's executor."""

import logging
import os
import queue
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from typing import Any

from snugnet.errors import SnugnetError
from snugnet.machine import cores
from snugnet.optim.evaluation import Evaluation

logger = logging.getLogger("snugnet")
Job = Callable[[], Evaluation]


class Workers:
    """Runs jobs and hands back each one's number with its evaluation, or with why it was lost."""

    def __init__(self, executor: Executor | None, count: int | None) -> None:
        self._executor, self._count = executor, count
        self._finished: queue.SimpleQueue[tuple[int, Future[Evaluation]]] = queue.SimpleQueue()
        self._futures: dict[int, Future[Evaluation]] = {}
        self._processes: dict[int, Any] = {}  # by slot; one executor each, so that a death costs one trial
        self._slots: dict[int, int] = {}

    @property
    def count(self) -> int:
        if self._count:
            return self._count
        if client := getattr(self._executor, "_client", None):  # Dask, whose workers come and go
            return max(sum(client.nthreads().values()), 1)
        return int(getattr(self._executor, "_max_workers", cores())) if self._executor else 1

    @property
    def are_processes(self) -> bool:
        return not isinstance(self._executor, ThreadPoolExecutor) and bool(self._executor or self._count)

    def submit(self, number: int, job: Job) -> None:
        if self._executor:
            try:
                future = self._executor.submit(job)
            except BrokenExecutor:
                logger.warning("A worker died and broke the executor. The search goes on in new local processes.")
                self._count, self._executor = self.count, None
                return self.submit(number, job)
            except TypeError as error:  # Dask pickles at once
                raise SnugnetError(f"evaluate cannot be sent to the workers: {error.__cause__ or error}") from error
        elif self._count is None:
            future = Future()
            future.set_result(job())
        else:
            future = self._process_for(number).submit(job)
        self._futures[number] = future
        return future.add_done_callback(lambda done: self._finished.put((number, done)))

    def _process_for(self, number: int) -> Any:
        import loky  # unlike multiprocessing, it can send closures and needs no __main__ guard

        slot = self._slots[number] = min(set(range(self.count)) - set(self._slots.values()))
        if slot not in self._processes:
            self._processes[slot] = loky.ProcessPoolExecutor(1, env=_share_of_machine(slot, self.count))
        return self._processes[slot]

    def has_result(self) -> bool:
        return not self._finished.empty()

    def next_result(self) -> tuple[int, Evaluation | BaseException]:
        number, future = self._finished.get()
        del self._futures[number]
        slot = self._slots.pop(number, None)
        try:
            return number, future.result()
        except (Exception, SystemExit) as error:
            if slot is not None:
                self._processes.pop(slot).shutdown(kill_workers=True)
            return number, error

    def close(self) -> None:
        for future in self._futures.values():
            future.cancel()
        for slot, process in self._processes.items():
            process.shutdown(kill_workers=slot in self._slots.values())


def _share_of_machine(slot: int, count: int) -> dict[str, str]:
    """Environment variables that give one of `count` workers its share of the cores and GPUs."""
    threads = str(max(cores() // count, 1))
    share = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        nodes = os.listdir("/dev") if os.path.isdir("/dev") else []
        visible = ",".join(map(str, range(sum(n.startswith("nvidia") and n[6:].isdigit() for n in nodes))))
    if visible:
        gpus = visible.split(",")
        share["CUDA_VISIBLE_DEVICES"] = gpus[slot % len(gpus)]
    return share
