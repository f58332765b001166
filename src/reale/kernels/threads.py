"""Work in threads, divided so that no result depends on how many there are. Kernels release the interpreter's lock."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch


def in_threads[Result](work: Callable[[Any], Result], parts: Iterable[Any]) -> Generator[Result, None, None]:
    """`map`, with each part on one thread."""
    threads = torch.get_num_threads()
    if threads == 1:
        yield from map(work, parts)
        return
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield from pool.map(work, parts)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
