"""Makes Ctrl-C, SIGTERM and users' signal handlers arrive only where every state is whole."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import Any, NoReturn

STOPPING = (signal.SIGINT, signal.SIGTERM)
WARNING = tuple(getattr(signal, name) for name in ("SIGHUP", "SIGUSR1", "SIGUSR2") if hasattr(signal, name))
"""Job schedulers send these ahead of a time limit."""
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

    def install(self, *, is_for_run: bool) -> None:
        """Outside a run it is installed for every step, which must stay cheap."""
        for number in STOPPING + WARNING if is_for_run else STOPPING:
            handler = signal.getsignal(number)
            if callable(handler) or (is_for_run and number == signal.SIGTERM and handler == signal.SIG_DFL):
                self.handlers[number] = handler
                signal.signal(number, _receive)

    def remove(self) -> None:
        for number, handler in self.handlers.items():
            latest = signal.signal(number, handler)
            if latest not in (None, _receive):  # the user has set another since
                signal.signal(number, latest)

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
            self.stop, self.stopped_at, self.held = error if number in STOPPING else None, now, []
            raise

    def deliver_held(self) -> None:
        while self.held and not (self.holds or self.shields):
            self.receive(self.held.pop(0), None)


_guard: _Guard | None = None


def _receive(number: int, frame: FrameType | None) -> None:
    if _guard and number in _guard.handlers:
        _guard.receive(number, frame)
    else:  # the user kept this handler during a run, and has put it back since
        (signal.default_int_handler if number == signal.SIGINT else _terminate)(number, frame)


def _terminate(number: int, frame: object) -> NoReturn:
    raise Terminated(128 + number)


def _is_main_thread() -> bool:
    """Handlers run there, so no other thread needs a guard."""
    return threading.get_ident() == threading.main_thread().ident


def _remove_guard() -> None:
    global _guard
    try:
        if _guard:
            _guard.shields += 1
            _guard.remove()
    finally:
        guard, _guard = _guard, None
        if guard:
            guard.shields -= 1


if hasattr(os, "register_at_fork"):  # a pool's forked workers must still die of SIGTERM
    os.register_at_fork(after_in_child=_remove_guard)


def _install_guard(*, is_for_run: bool) -> _Guard:
    global _guard
    _guard = _Guard()
    try:
        _guard.install(is_for_run=is_for_run)
    except BaseException:
        _remove_guard()
        raise
    return _guard


@contextmanager
def guarded() -> Iterator[None]:
    """Within this, SIGTERM raises `Terminated` unless the user handles it, and holding signals is cheap."""
    if not _is_main_thread():
        yield
        return
    is_outermost, guard = _guard is None, _guard or _install_guard(is_for_run=True)
    try:
        yield
    finally:
        guard.stop = None  # the caller has seen it, and may go on
        if is_outermost:
            _remove_guard()
            guard.deliver_held()


class _Holding:
    def __init__(self, *, is_shield: bool) -> None:
        self._is_shield, self._is_outermost = is_shield, _guard is None

    def __enter__(self) -> None:
        self._guard = (_guard or _install_guard(is_for_run=False)) if _is_main_thread() else None
        if self._guard:
            self._guard.shields += self._is_shield
            self._guard.holds += not self._is_shield

    def __exit__(self, *error: object) -> None:
        if self._guard:
            if self._is_outermost:
                _remove_guard()
            self._guard.shields -= self._is_shield
            self._guard.holds -= not self._is_shield
            self._guard.deliver_held()


def uninterrupted() -> AbstractContextManager[None]:
    """Hold signals back until a short change is whole. One that is repeated a second later gets through."""
    return _Holding(is_shield=False)


def shielded() -> AbstractContextManager[None]:
    """Hold signals back, however often they come."""
    return _Holding(is_shield=True)


def is_torn() -> bool:
    """Whether a repeated signal has broken into an `uninterrupted` change."""
    return bool(_guard and _guard.is_torn and _is_main_thread())


def raise_if_swallowed() -> None:
    """A user's function with a bare `except` would turn Ctrl-C or SIGTERM into a false result, and go on."""
    if _guard and _guard.stop and _is_main_thread():
        raise _guard.stop
