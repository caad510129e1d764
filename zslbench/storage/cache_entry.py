"""The unit in which the stores under `Workspace.home` list their deletable files."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PARTIAL_FILES_NAME = "partial files"


@dataclass(frozen=True)
class CacheEntry:
    part: str
    """The argument of `zslbench clean` that selects it."""
    name: str
    files: list[Path]
    """In an order in which deleting them can be interrupted safely."""
    lock_name: str
    """The workspace lock that a process holds while it writes the files."""
    size: int = 0
    """The total size of `files` in bytes, which `api.clean` fills in."""

    def delete_files(self) -> None:
        """Delete `files`, and any feature directory that is then empty. Hold `lock_name`."""
        for file in self.files:
            file.unlink(missing_ok=True)
            if self.part == "features":
                with suppress(OSError):  # The directory is not empty.
                    file.parent.rmdir()
                    if file.parent.name != self.name:
                        file.parent.parent.rmdir()
