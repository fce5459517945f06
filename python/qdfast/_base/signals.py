"""Makes Ctrl-C, SIGTERM and users' signal handlers arrive only where every state is whole."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import Any, NoReturn

_STOPPING = (signal.SIGINT, signal.SIGTERM)
# Job schedulers send the others ahead of a time limit.
_GUARDED = (
    *_STOPPING,
    *(getattr(signal, name) for name in ("SIGHUP", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)),
)
_PATIENCE = 1.0
"""Seconds within which a second signal is taken for an echo of the first."""


class Terminated(SystemExit):
    """What SIGTERM raises. Unless it is caught, the process exits with the usual status."""


class _Guard:
    """Stands between the signals and their handlers."""

    def __init__(self) -> None:
        self.handlers: dict[int, Any] = {}
        self.holds = self.shields = 0
        self.held: list[int] = []
        self.stop: BaseException | None = None
        self.held_at = self.stopped_at = 0.0
        self.is_torn = False

    def install(self, *, catch_sigterm: bool) -> None:
        for number in _GUARDED:
            handler = signal.getsignal(number)
            if callable(handler) or (
                catch_sigterm and number == signal.SIGTERM and handler == signal.SIG_DFL
            ):
                self.handlers[number] = handler
                signal.signal(number, self.receive)

    def remove(self) -> None:
        for number, handler in self.handlers.items():
            if signal.getsignal(number) == self.receive:  # or else the user has set another since
                signal.signal(number, handler)

    def receive(self, number: int, frame: FrameType | None) -> None:
        now = time.monotonic()
        if self.stop and now - self.stopped_at < _PATIENCE:
            return
        is_insistent = number in self.held and now - self.held_at > _PATIENCE
        if self.shields or (self.holds and not is_insistent):
            self.held_at = self.held_at if self.held else now
            self.held += [] if number in self.held else [number]
            return
        handler = self.handlers[number]
        try:
            (handler if callable(handler) else _terminate)(number, frame)
        except BaseException as error:
            self.is_torn |= bool(self.holds)
            self.stop, self.stopped_at, self.held = error if number in _STOPPING else None, now, []
            raise

    def deliver_held(self) -> None:
        while self.held and not (self.holds or self.shields):
            self.receive(self.held.pop(0), None)


_guard: _Guard | None = None


def _terminate(number: int, frame: object) -> NoReturn:
    raise Terminated(128 + number)


def _current() -> _Guard | None:
    """Handlers run in the main thread, so no other needs a guard."""
    return _guard if threading.current_thread() is threading.main_thread() else None


def _remove_guard() -> None:
    global _guard
    guard, _guard = _guard, None
    if guard:
        guard.remove()


if hasattr(os, "register_at_fork"):  # a pool's forked workers must still die of SIGTERM
    os.register_at_fork(after_in_child=_remove_guard)


@contextmanager
def guarded(*, catch_sigterm: bool = True) -> Iterator[None]:
    """Within this, SIGTERM raises `Terminated` unless the user handles it, and holding signals is cheap."""
    global _guard
    if threading.current_thread() is not threading.main_thread():
        yield
    elif _guard:
        try:
            yield
        finally:
            _guard.stop = None  # the caller has seen it, and may go on
    else:
        try:
            _guard = _Guard()
            _guard.install(catch_sigterm=catch_sigterm)
            yield
        finally:
            _remove_guard()


class _Holding:
    def __init__(self, guard: _Guard, *, is_shield: bool) -> None:
        self._guard, self._is_shield = guard, is_shield

    def __enter__(self) -> None:
        self._guard.shields += self._is_shield
        self._guard.holds += not self._is_shield

    def __exit__(self, *error: object) -> None:
        self._guard.shields -= self._is_shield
        self._guard.holds -= not self._is_shield
        self._guard.deliver_held()


@contextmanager
def _holding_alone(*, is_shield: bool) -> Iterator[None]:
    with guarded(catch_sigterm=False), _Holding(_current() or _Guard(), is_shield=is_shield):
        yield


def uninterrupted() -> AbstractContextManager[None]:
    """Hold signals back until a short change is whole. One that is repeated a second later gets through."""
    guard = _current()
    return _Holding(guard, is_shield=False) if guard else _holding_alone(is_shield=False)


def shielded() -> AbstractContextManager[None]:
    """Hold signals back, however often they come."""
    guard = _current()
    return _Holding(guard, is_shield=True) if guard else _holding_alone(is_shield=True)


def is_torn() -> bool:
    """Whether a repeated signal has broken into an `uninterrupted` change."""
    return bool((guard := _current()) and guard.is_torn)


def raise_if_swallowed() -> None:
    """A user's function with a bare `except` would turn Ctrl-C or SIGTERM into a false result, and go on."""
    if _guard and _guard.stop and _current():
        raise _guard.stop
