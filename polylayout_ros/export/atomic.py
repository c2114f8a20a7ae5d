"""Writing a file so that a reader, or a crash, finds either the old one or the new one."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write_atomically(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder, whose files take their places in `folder` only once all have been written."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        yield Path(scratch)
        places = {draft: folder / draft.relative_to(scratch) for draft in Path(scratch).rglob("*") if draft.is_file()}
        for path in places.values():
            path.parent.mkdir(exist_ok=True)
            if path.is_dir():
                raise IsADirectoryError(f"{path} is a folder")
        for draft, path in places.items():
            draft.replace(path)
