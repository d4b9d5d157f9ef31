"""Where jobs run: in the caller's process, on a local dask cluster, or on someone's own."""

import asyncio
import atexit
import gc
import heapq
import itertools
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.plan import Job
from pipeline.running.backlog import Backlog
from pipeline.running.caller import Caller
from pipeline.running.worker import Call, JobFailed, OtherCode, Reply, execute
from stages.problem.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Priority = tuple[float, ...]

_CONNECT_SECONDS = 10
# Enough to keep a shared cluster busy and growing; each job in flight holds its inputs in memory.
_JOBS_IN_FLIGHT_ON_A_CLUSTER = 256
_LOCAL_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1 TB",  # Inputs travel with their job.
    "distributed.worker.profile.enabled": False,
    # At dask's own threshold, glibc maps each temporary array afresh: half of training's time.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
    "distributed.scheduler.worker-ttl": None,  # A long native call is not a dead worker.
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


class Pool:
    """Runs jobs one at a time on the caller's thread: the lowest rank first, then heavy ones."""

    def __init__(self, caller: Caller, slots: int = 1) -> None:
        self.caller = caller
        self._free = slots
        self._waiting: list[tuple[Priority, int, asyncio.Future[None]]] = []
        self._order = itertools.count()

    async def run(self, job: Job, prepare: Callable[[], Call], rank: float) -> Reply:
        """`prepare` reads the job's inputs, so it is called only when the job's turn has come."""
        async with self._turn((rank, not job.heavy)):
            return await self._submit(prepare())

    def close(self) -> None:
        """Stop whatever the pool started."""

    async def _submit(self, call: Call) -> Reply:
        return await self.caller.run(partial(execute, call))

    @asynccontextmanager
    async def _turn(self, priority: Priority) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        turn: asyncio.Future[None] = loop.create_future()
        heapq.heappush(self._waiting, (priority, next(self._order), turn))
        loop.call_soon(self._admit)
        try:
            await turn
            yield
        finally:
            self._free += not turn.cancelled()
            loop.call_soon(self._admit)

    def _admit(self) -> None:
        while self._free and self._waiting:
            turn = heapq.heappop(self._waiting)[-1]
            if not turn.cancelled():
                self._free -= 1
                turn.set_result(None)


class LocalPool(Pool):
    """A dask cluster on loopback, started by the first job that needs it.

    Its workers are threads until enough work is due at once for processes to repay the seconds that
    they take to start.
    """

    def __init__(self, caller: Caller, workers: int | None) -> None:
        super().__init__(caller, slots=workers or 0)
        self._workers = workers or 0
        self._backlog = Backlog()
        self._processes = False
        self._clients: dict[bool, Client] = {}
        self._started = ExitStack()

    async def run(self, job: Job, prepare: Callable[[], Call], rank: float) -> Reply:
        if not self._workers:  # Asked only now, so that a cached run never imports dask.
            from dask.system import CPU_COUNT

            self._free = self._workers = CPU_COUNT
        with self._backlog.holding(job):
            reply = await super().run(job, prepare, rank)
        self._backlog.learn(job, reply.seconds)
        return reply

    def close(self) -> None:
        self._started.close()

    async def _submit(self, call: Call) -> Reply:
        self._processes = self._processes or (self._workers > 1 and self._backlog.repays_processes)
        client = await self.caller.run(partial(self._client, self._processes))
        return await _on_cluster(client, call, code=None)

    def _client(self, processes: bool) -> "Client":
        if processes not in self._clients:
            with _without_standard_error():
                self._clients[processes] = self._start(processes)
        return self._clients[processes]

    def _start(self, processes: bool) -> "Client":
        import dask
        from distributed import Client, LocalCluster

        self._started.enter_context(dask.config.set(_LOCAL_SETTINGS))
        cluster = LocalCluster(
            n_workers=self._workers if processes else 1,
            threads_per_worker=1 if processes else self._workers,
            processes=processes,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            # Without each of these, some socket listens on every interface.
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        )
        self._started.enter_context(cluster)
        client = self._started.enter_context(Client(cluster, set_as_default=False))
        if processes:
            client.run(_hasten_process, gc.get_threshold(), on_error="ignore")
        return client


def _hasten_process(collection_thresholds: tuple[int, int, int]) -> None:
    """Like the command, a worker seldom collects garbage, and exits without unloading libraries."""
    gc.set_threshold(*collection_thresholds)
    atexit.register(os._exit, 0)


@contextmanager
def _without_standard_error() -> Iterator[None]:
    """Processes started here inherit none: on Ctrl-C each would print its own traceback."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


class ClusterPool(Pool):
    """An existing dask cluster, given by a client or by its scheduler's address."""

    def __init__(self, caller: Caller, cluster: "Client | str") -> None:
        super().__init__(caller, slots=_JOBS_IN_FLIGHT_ON_A_CLUSTER)
        self._owned = isinstance(cluster, str)
        self._client = _connect(cluster) if isinstance(cluster, str) else cluster

    def close(self) -> None:
        if self._owned:
            self._client.close()

    async def _submit(self, call: Call) -> Reply:
        return await _on_cluster(self._client, call, call.code())


def _connect(address: str) -> "Client":
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError("--scheduler", f"no dask scheduler answers at {address}") from error


async def _on_cluster(client: "Client", call: Call, code: dict[str, str] | None) -> Reply:
    from distributed import KilledWorker

    future: Any = client.get_executor(pure=False).submit(execute, call, code)
    try:
        return await asyncio.wrap_future(future)
    except KilledWorker:
        return Reply(error=JobFailed("its worker was killed each time; it may need more memory"))
    except Exception as error:
        # `execute` raises nothing, so the job couldn't even be unpacked there.
        cause = str(error).strip().splitlines()[-1:]
        return Reply(error=OtherCode(f"the cluster can't run this Metriscope: {''.join(cause)}"))
