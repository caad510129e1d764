"""Appending to a file in background threads, with a checksum for each block."""

import os
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import BinaryIO

MAX_PENDING_WRITES = 8
"""The number of buffers that may wait to be written before `write_data` blocks."""


@contextmanager
def open_block_writer(
    file: BinaryIO, block_bytes: int, total_bytes: int, commit: Callable[[list[int]], None]
) -> Iterator[Callable[[memoryview], None]]:
    """Yield a function that queues bytes for writing. The caller must not modify them afterwards.

    Writing, checksumming and syncing each have a thread. On exit, even by an exception, the queue
    is drained and every complete block is committed.

    Args:
        file: Open for appending.
        block_bytes: The size of every block but the last.
        total_bytes: The size of all blocks.
        commit: Receives the CRC-32 of all blocks so far, once they are synced to disk.
    """
    writer = _BlockWriter(file, block_bytes, total_bytes, commit)
    try:
        yield writer.write_data
    finally:
        writer.close()


class _BlockWriter:
    def __init__(
        self,
        file: BinaryIO,
        block_bytes: int,
        total_bytes: int,
        commit: Callable[[list[int]], None],
    ) -> None:
        self._file = file
        self._block_bytes = block_bytes
        self._total_bytes = total_bytes
        self._commit = commit
        self._written_bytes = 0
        self._partial_checksum = 0
        self._checksums: list[int] = []
        self._write_executor = ThreadPoolExecutor(1)
        self._checksum_executor = ThreadPoolExecutor(1)
        self._sync_executor = ThreadPoolExecutor(1)
        self._pending_writes: deque[Future[None]] = deque()
        self._last_sync: Future[None] = Future()
        self._last_sync.set_result(None)

    def write_data(self, data: memoryview) -> None:
        previous_write = self._pending_writes[-1] if self._pending_writes else None
        self._pending_writes.append(
            self._write_executor.submit(self._write_after, previous_write, data)
        )
        if len(self._pending_writes) > MAX_PENDING_WRITES:
            self._pending_writes.popleft().result()

    def close(self) -> None:
        for executor in (self._write_executor, self._checksum_executor, self._sync_executor):
            executor.shutdown()
        self._last_sync.result()
        if self._pending_writes:
            self._pending_writes[-1].result()
        self._sync_blocks(self._checksums)

    def _write_after(self, previous_write: Future[None] | None, data: memoryview) -> None:
        if previous_write:
            previous_write.result()  # Nothing may follow a failed write.
        while data:
            remaining_bytes = self._block_bytes - self._written_bytes % self._block_bytes
            self._write_within_block(data[:remaining_bytes])
            data = data[remaining_bytes:]

    def _write_within_block(self, data: memoryview) -> None:
        checksum = self._checksum_executor.submit(zlib.crc32, data, self._partial_checksum)
        self._file.write(data)
        self._partial_checksum = checksum.result()
        self._written_bytes += len(data)
        if self._written_bytes % self._block_bytes == 0 or self._written_bytes == self._total_bytes:
            self._finish_block()

    def _finish_block(self) -> None:
        """Start a sync. If one is in progress, a later one covers this block."""
        self._file.flush()
        self._checksums.append(self._partial_checksum)
        self._partial_checksum = 0
        if self._last_sync.done():
            self._last_sync.result()
            self._last_sync = self._sync_executor.submit(self._sync_blocks, self._checksums.copy())

    def _sync_blocks(self, checksums: list[int]) -> None:
        os.fsync(self._file.fileno())
        self._commit(checksums)
