"""A saved map on disk: its one writer, and the copies that are kept of what it replaces."""

import os
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from polylayout_ros.errors import InputError
from polylayout_ros.export.atomic import write_atomically
from polylayout_ros.mapping.state import MapState
from polylayout_ros.mapping.storage import decode_map, encode_map

KEPT_COPIES = 20
# An automatic file has a hidden marker beside it, which names its series. Only marked files are ever pruned.
MARKER = ".automatic"


class MapFile:
    def __init__(self, path: Path, automatic: bool = False) -> None:
        """An `automatic` file has a name that the user did not choose."""
        self.path, self._automatic = path.expanduser().resolve(), automatic
        self._lock = FileLock(_hidden(self.path, ".lock"), timeout=0, thread_local=False)
        self._checksum: int | None = None  # Of what was last read or written here.

    @classmethod
    def of_this_run(cls) -> "MapFile":
        """A new one each time, since today's map frame need not be the last run's."""
        ros_home = Path(os.environ.get("ROS_HOME", "~/.ros"))
        return cls(ros_home / "polylayout" / f"{time.strftime('%Y-%m-%d-%H-%M-%S')}-{os.getpid()}.map", automatic=True)

    @contextmanager
    def claimed(self) -> Iterator["MapFile"]:
        """Be the file's only writer meanwhile. The claim ends with the process, however that ends."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"another program is writing {self.path}: stop it, or choose another file") from None
        try:
            yield self
        finally:
            if self._lock.lock_counter == 1:
                with suppress(OSError):
                    Path(self._lock.lock_file).unlink()
            self._lock.release()

    def read(self) -> MapState:
        content = self._content()
        state, self._checksum = decode_map(content, self.path), zlib.crc32(content)
        return state

    def write(self, state: MapState, displaced: Sequence[MapState] = ()) -> list[Path]:
        """Save the state, and the `displaced` maps as automatic copies, which are returned. All or nothing."""
        with self.claimed():
            content, copies = encode_map(state), []
            try:
                for old in [*self.foreign_content(), *(encode_map(each) for each in displaced if each.keyframes)]:
                    copies.append(self.path.with_stem(f"{self.path.stem}.{time.time():.6f}"))
                    write_atomically(copies[-1], old)
                write_atomically(self.path, content)
            except BaseException:
                for copy in copies:
                    copy.unlink(missing_ok=True)
                raise
            is_new, self._checksum = self._checksum is None, zlib.crc32(content)
            with suppress(OSError):  # The map is safe, so this must not turn the answer into a failure.
                self._mark_and_prune([*copies, self.path] if self._automatic and is_new else copies)
        return copies

    def foreign_content(self) -> list[bytes]:
        """The map that is in the file, if it was not read or written here. Any other content is an InputError."""
        if not self.path.exists() or zlib.crc32(content := self._content()) == self._checksum:
            return []
        decode_map(content, self.path)
        return [content]

    def keep(self) -> None:
        """The user has named this file, so it is never pruned."""
        self._automatic = False
        with suppress(OSError):
            _hidden(self.path, MARKER).unlink()

    def _content(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None

    def _mark_and_prune(self, new: list[Path]) -> None:
        """Keep the newest of a series, and its largest, which has the most driving in it."""
        if not new:
            return
        series = b"" if self._automatic else os.fsencode(self.path.name)
        for path in new:
            _hidden(path, MARKER).write_bytes(series)
        markers = [marker for marker in self.path.parent.glob(f".*{MARKER}") if marker.read_bytes() == series]
        paths = [marker.with_name(marker.stem[1:]) for marker in markers]
        present = sorted((path for path in paths if path.exists()), key=lambda path: path.stat().st_mtime_ns)
        kept = {*present[-KEPT_COPIES:], max(present, key=lambda path: path.stat().st_size)}
        for path in set(paths) - kept:
            with suppress(InputError), MapFile(path).claimed():  # A node that is still running keeps its file.
                path.unlink(missing_ok=True)
                _hidden(path, MARKER).unlink()


def _hidden(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}{suffix}")
