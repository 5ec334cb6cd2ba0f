"""A replay buffer on disk. Each full block is written once, so a save costs only what is new."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import torch

from paddock.algos.replay import ReplayBuffer
from paddock.errors import Unreadable
from paddock.files import remove_partial_files
from paddock.runtime import heartbeat
from paddock.training.checkpoints import load_checkpoint, save_checkpoint

_BLOCK_BYTES = 2**23
Mark = dict[str, Any]


class ReplayFiles:
    def __init__(self, buffer: ReplayBuffer, name: str) -> None:
        """`name` is that of its folder, and of its entry in a checkpoint."""
        self._buffer, self.name = buffer, name
        self._block = self._block_for(buffer.row_type)
        self._blocks_saved, self._first_blocks = 0, deque[int]()

    def mark(self) -> Mark:
        """The buffer's present position, which `save` takes. No rows are copied."""
        buffer = self._buffer
        return {"count": buffer.count, "latest": buffer.latest.tolist(), "step": buffer.next_step}

    def can_save(self, mark: Mark) -> bool:
        """Whether the buffer still has every row that `mark` needs. One may be half added."""
        first = max(self._blocks_of(mark)[0], self._blocks_saved) * self._block
        return self._buffer.count + len(self._buffer.latest) - self._buffer.size <= first

    def save(self, folder: Path, mark: Mark) -> Mark:
        """Write the full blocks that `mark` needs. Returns the rest, for the checkpoint."""
        first, end = self._blocks_of(mark)
        remove_partial_files(folder / self.name)
        for block in range(max(first, self._blocks_saved), end):
            rows = self._bytes_of(block * self._block, (block + 1) * self._block)
            save_checkpoint(self._file(folder, block), {"rows": rows})
            heartbeat.beat()
        self._blocks_saved = end
        self._first_blocks.append(first)
        rest = self._bytes_of(end * self._block, mark["count"])
        return {**mark, "rest": rest, "block": self._block}

    def prune(self, folder: Path, checkpoints_kept: int) -> None:
        """Delete the blocks that none of the latest checkpoints needs."""
        if len(self._first_blocks) >= checkpoints_kept:
            needed = self._file(folder, self._first_blocks.popleft())
            for path in needed.parent.glob("*.pth"):
                if path.name < needed.name:
                    path.unlink()

    def restore(self, folder: Path, saved: Mark, row_bytes: int) -> None:
        """`row_bytes` is of the stored observations, which in version 1 have no action mask."""
        buffer = self._buffer
        stored = np.dtype([("inputs", np.uint8, (row_bytes,)), *buffer.row_type.descr[1:]])
        size = saved.get("block") or self._block_for(stored)

        def put_back(block: int, content: torch.Tensor) -> None:
            given = np.frombuffer(content.numpy(), stored)
            rows = np.zeros(len(given), buffer.row_type)
            rows["inputs"][:, :row_bytes] = given["inputs"]
            others = list(stored.names or ())[1:]
            rows[others] = given[others]
            buffer.write(block * size, rows)
            heartbeat.beat()

        self._block = size
        first, end = self._blocks_of(saved)
        for block in range(first, end):
            if not (path := self._file(folder, block)).exists():
                raise Unreadable(f"{path} is missing.")
            content = load_checkpoint(path)["rows"]
            put_back(block, content)
        put_back(end, saved["rest"])
        buffer.count, buffer.latest = saved["count"], np.array(saved["latest"])
        buffer.next_step = saved["step"]
        buffer.relink()
        self._blocks_saved = end if stored == buffer.row_type else 0

    def _block_for(self, row_type: np.dtype) -> int:
        return max(min(_BLOCK_BYTES // row_type.itemsize, self._buffer.capacity // 8), 1)

    def _blocks_of(self, mark: Mark) -> tuple[int, int]:
        return self._buffer.oldest(mark["count"]) // self._block, mark["count"] // self._block

    def _bytes_of(self, first: int, end: int) -> torch.Tensor:
        return torch.from_numpy(self._buffer.read(first, end).view(np.uint8))

    def _file(self, folder: Path, block: int) -> Path:
        return folder / self.name / f"{block:09d}.pth"
