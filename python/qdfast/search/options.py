"""The options of a run, which mean the same in a search, in AutoVE and in meta-evolution."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import Any, Literal, TypedDict, get_args

from qdfast._base import checks
from qdfast.storage import PathLike

MAX_WORKERS = 100_000
MAX_PROCESSES = 1024

OnChange = Literal["refuse", "reevaluate", "keep"]
Catch = type[Exception] | tuple[type[Exception], ...]


class RunOptions(TypedDict, total=False):
    """`Search.run` explains them."""

    workers: int | None
    timeout: float | None
    executor: Executor | None
    asynchronous: bool | None
    chunk_size: int | None
    catch: Catch
    checkpoint: PathLike | None
    on_change: OnChange
    progress: bool
    callback: Callable[[Any], object] | None


def refuse_unknown(options: Mapping[str, object], kind: Any) -> None:
    """`kind` is the TypedDict of the options."""
    if unknown := sorted(options.keys() - kind.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")


def select[Options](options: Mapping[str, object], kind: type[Options]) -> Options:
    """Those of the options that belong to the TypedDict `kind`."""
    names = vars(kind)["__optional_keys__"]  # its annotations may name types that are not imported
    return kind(**{name: value for name, value in options.items() if name in names})


class RunSettings:
    """The options, checked and with their defaults."""

    def __init__(self, options: RunOptions) -> None:
        refuse_unknown(options, RunOptions)
        self.executor, self.checkpoint = options.get("executor"), options.get("checkpoint")
        if self.executor is not None and (
            isinstance(self.executor, type) or not hasattr(self.executor, "submit")
        ):
            raise TypeError(
                f"executor must be an object such as ProcessPoolExecutor(), got {self.executor!r}"
            )
        workers, timeout, size = options.get("workers"), options.get("timeout"), options.get("chunk_size")
        most = MAX_PROCESSES if self.executor is None else MAX_WORKERS
        self.workers = None if workers is None else checks.integer("workers", workers, 1, most)
        self.timeout = None if timeout is None else checks.positive("timeout", timeout)
        self.chunk_size = None if size is None else checks.integer("chunk_size", size)
        asked = options.get("asynchronous")
        self.asynchronous = bool(workers) if asked is None else checks.instance("asynchronous", asked, bool)
        if not workers and (self.asynchronous or (timeout and self.executor is not None)):
            name = "asynchronous=True" if self.asynchronous else "timeout= on an executor"
            raise TypeError(f"{name} needs workers=, the number of evaluations to keep running")
        self.is_parallel = bool(workers or timeout) or self.executor is not None
        self.catch = _error_types(options.get("catch", ()))
        self.on_change = checks.choice("on_change", options.get("on_change", "refuse"), get_args(OnChange))
        self.progress, self.callback = bool(options.get("progress")), options.get("callback")
        checks.function("callback", self.callback, optional=True)


def _error_types(catch: object) -> tuple[type[Exception], ...]:
    kinds = tuple(catch) if isinstance(catch, tuple | list) else () if catch is None else (catch,)
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
        raise TypeError(f"catch must be a subclass of Exception or a tuple of them, got {catch!r}")
    return kinds
