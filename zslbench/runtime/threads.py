"""A parallel `map` over threads, with ordered results and bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor

PREFETCH_PER_WORKER = 2


def map_in_threads[Item, Output](
    function: Callable[[Item], Output],
    items: Iterable[Item],
    worker_count: int,
    initializer: Callable[[], object] | None = None,
) -> Generator[Output]:
    """Yield `function(item)` for each item in order. Each thread first calls `initializer`."""
    executor = ThreadPoolExecutor(worker_count, initializer=initializer)
    return map_with_prefetch(executor, function, items, PREFETCH_PER_WORKER * worker_count)


def map_with_prefetch[Item, Output](
    executor: Executor,
    function: Callable[[Item], Output],
    items: Iterable[Item],
    prefetch_count: int,
) -> Generator[Output]:
    """Yield `function(item)` in order, with at most `prefetch_count` later items submitted.

    Closing the generator cancels the pending items, and shuts `executor` down.
    """
    pending: deque[Future[Output]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > prefetch_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)
