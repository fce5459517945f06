"""Worker processes that can die or hang one at a time.

A pool with a shared queue, loky's own included, fails every running call when one worker dies, and cannot
stop a single call. So here each process has its own pipe, and a thread that waits on it. loky starts the
processes, since it does so without running the user's script again.
"""

import math
import os
import pickle
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

import cloudpickle
import psutil
from loky.backend import get_context

from qdfast._base import signals
from qdfast._base.threads import get_num_threads
from qdfast.search.evaluation.tasks import fit_to_travel

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_POLL_SECONDS = 0.25
_GRACE_SECONDS = 0.2
_EXIT_SECONDS = 3.0
_SIGNALS_FROM_OUTSIDE = [-number for number in (*signals.STOPPING, *signals.WARNING)]
_starting = threading.Lock()


class WorkerLost(Exception):
    """The worker died during a call, or was killed because the call took too long."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class WorkerPool:
    """Runs `function` in up to `count` processes. Each gets it once, so it may hold large data."""

    def __init__(self, count: int, function: Callable[..., Any], *, retry_every_death: bool = False) -> None:
        """A call gets a second try if an outside signal ended its worker, or with `retry_every_death`."""
        self._retry_every_death = retry_every_death
        try:
            pickled = cloudpickle.dumps(function)
        except Exception as error:
            raise TypeError(
                f"workers need a copy of your function, but it or something that it uses cannot be pickled "
                f"({error}); open such things inside the function, or use a ThreadPoolExecutor"
            ) from error
        threads = str(max(1, get_num_threads() // count))
        limits = {name: threads for name in _THREAD_LIMITS if name not in os.environ}
        limits["RAYON_NUM_THREADS"] = threads  # the user's value is already counted in
        self._lifeline = Pipe(duplex=False)  # its end tells the workers that this process has gone
        greeting = [str(Path(entry).absolute()) for entry in sys.path], pickled
        self._workers = [_Worker(greeting, limits, self._lifeline[0]) for _ in range(count)]
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(count, "qdfast-worker")

    def warm_up(self) -> None:
        """Start every process now. One that fails to start is tried again for a call, which reports it."""
        for _ in self._workers:
            self._threads.submit(self._call, None, None)

    def submit(self, *arguments: Any, timeout: float | None = None) -> Future[Any]:
        """The timeout counts from when a worker is ready for the call."""
        return self._threads.submit(self._call, arguments, timeout)

    def close(self) -> None:
        """Let idle workers exit, and kill the busy ones with every process that they started."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.dismiss()
        self._threads.shutdown()
        deadline = time.monotonic() + _EXIT_SECONDS
        for worker in self._workers:
            worker.hang_up()
        for worker in self._workers:
            worker.bury(patience=deadline - time.monotonic())
        for end in self._lifeline:
            end.close()

    def _call(self, arguments: tuple[Any, ...] | None, timeout: float | None) -> Any:
        worker = self._idle.get()
        try:
            try:
                return worker.call(arguments, timeout)
            except WorkerLost as loss:
                if not (self._retry_every_death or loss.exit_code in _SIGNALS_FROM_OUTSIDE):
                    raise
                return worker.call(arguments, timeout)
        finally:
            self._idle.put(worker)


class _Worker:
    """One process, which is started when it is needed and again after it has died."""

    def __init__(self, greeting: object, limits: dict[str, str], lifeline: Any) -> None:
        self._greeting, self._limits, self._lifeline = greeting, limits, lifeline
        self._process: Any = None
        self._is_busy, self._dismissed = False, threading.Event()

    def call(self, arguments: tuple[Any, ...] | None, timeout: float | None) -> Any:
        self._is_busy = True
        try:
            if not (self._process and self._process.is_alive()):
                self._start()
            return None if arguments is None else self._exchange(arguments, timeout)
        finally:
            self._is_busy = False

    def dismiss(self) -> None:
        with _starting:
            self._dismissed.set()
            if self._is_busy and (process := self._process):
                _kill_tree(process.pid)

    def hang_up(self) -> None:
        if self._process:
            self._connection.close()

    def bury(self, patience: float = 0) -> int | None:
        """Make sure that the process is gone, and return its exit code."""
        process, self._process = self._process, None
        if process is None:
            return None
        self._connection.close()
        process.join(max(patience, 1e-3))
        if process.is_alive():
            _kill_tree(process.pid)
            process.join()
        exit_code: int | None = process.exitcode
        return exit_code

    def _start(self) -> None:
        self.bury()
        with _starting:
            if self._dismissed.is_set():
                raise WorkerLost("was cancelled")
            self._connection, theirs = Pipe()
            with theirs:
                process = get_context("loky").Process(
                    target=_serve, args=(theirs, self._lifeline), env=self._limits
                )
                process.start()
            self._process = process
        try:
            self._exchange(self._greeting, None)
        except Exception as error:
            self.bury()
            if isinstance(error, WorkerLost) and error.exit_code in _SIGNALS_FROM_OUTSIDE:
                raise
            raise RuntimeError(
                f"a worker could not load your function: {type(error).__name__}: {error}"
            ) from error

    def _exchange(self, message: object, timeout: float | None) -> Any:
        pickled, answer = cloudpickle.dumps(message), None
        with suppress(EOFError, OSError):
            self._connection.send_bytes(pickled)
            answer = self._receive(timeout)
        if answer is None:
            # What killed the worker may be about to stop this process too. Then the call is not to blame.
            self._dismissed.wait(_GRACE_SECONDS)
            code = self.bury() or 0
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise WorkerLost(f"killed its worker ({cause})", code)
        result, error = pickle.loads(answer)
        if error is not None:
            raise error
        return result

    def _receive(self, timeout: float | None) -> bytes | None:
        deadline = time.monotonic() + (timeout or math.inf)
        while not self._connection.poll(min(_POLL_SECONDS, max(0, deadline - time.monotonic()))):
            # A process that the worker started may keep the pipe open after the worker has died.
            if self._dismissed.is_set() or not self._process.is_alive():
                return None
            if time.monotonic() >= deadline:
                self.bury()
                raise WorkerLost(f"passed the timeout of {timeout:g} s")
        return self._connection.recv_bytes()


def _serve(connection: Connection, lifeline: Connection) -> None:
    """The whole life of a worker process."""
    # Ctrl-C reaches its simulators too. A worker that lived on would report their false results.
    if callable(signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    for number in signals.WARNING:  # they are the parent's to act on
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()
    function: Callable[..., Any] | None = None
    with suppress(EOFError, OSError):
        while message := connection.recv_bytes():
            result = error = None
            try:
                if function is not None:
                    result = function(*pickle.loads(message))
                else:
                    sys.path[:], pickled = pickle.loads(message)
                    function = pickle.loads(pickled)
            except Exception as raised:
                error = fit_to_travel(raised)
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            connection.send_bytes(cloudpickle.dumps((result, error)))


def _end_with_parent(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    _kill_tree(os.getpid())


def _kill_tree(pid: int) -> None:
    """The root goes first, or it could report its children's deaths as a result. This process goes last."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        family = [root, *root.children(recursive=True)]
        for process in sorted(family, key=lambda process: process.pid == os.getpid()):
            with suppress(psutil.Error):
                process.kill()
