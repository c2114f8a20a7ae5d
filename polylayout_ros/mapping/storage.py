"""Saved maps: a zip of NumPy arrays and one JSON document that names them. Nothing in it is executed."""

import dataclasses
import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pydantic import BaseModel, ConfigDict

from polylayout_ros.errors import InputError
from polylayout_ros.export.atomic import write_atomically
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.mapping.atlas import Atlas

FORMAT = 1


class _Document(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    atlas: Atlas


def _encoded(atlas: Atlas) -> bytes:
    # Arrays of a type are stored end to end, since thousands of small members make a zip slow.
    arrays: dict[str, list[Array]] = {}
    used: dict[str, int] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            kind = value.dtype.name
            arrays.setdefault(kind, []).append(value.ravel())
            used[kind] = used.get(kind, 0) + value.size
            return {"$array": kind, "start": used[kind] - value.size, "shape": value.shape}
        if isinstance(value, shapely.Geometry):
            return {"$wkb": value.wkb_hex}
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return sorted(value) if isinstance(value, set) else value.item()

    document = json.dumps({"atlas": atlas}, default=plain).encode()
    members: dict[str, Any] = {kind: np.concatenate(parts) for kind, parts in arrays.items()}
    buffer = io.BytesIO()
    np.savez(buffer, format=FORMAT, document=np.frombuffer(document, np.uint8), **members)
    return buffer.getvalue()


def save_atlas(atlas: Atlas, path: Path) -> None:
    """A file that is anything but a map that this release can read is never overwritten."""
    if path.exists():
        _members(path)
    write_atomically(path, _encoded(atlas))


def load_atlas(path: Path) -> Atlas:
    members = _members(path)

    def rich(entry: dict[str, Any]) -> Any:
        if "$array" in entry:
            start, shape = entry["start"], entry["shape"]
            return members[entry["$array"]][start : start + int(np.prod(shape))].reshape(shape).copy()
        return shapely.from_wkb(entry["$wkb"]) if "$wkb" in entry else entry

    try:
        return _Document.model_validate(json.loads(members["document"].tobytes(), object_hook=rich)).atlas
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged: {str(error).splitlines()[0]}") from None


def _members(path: Path) -> dict[str, Array]:
    """Reading a member checks its CRC."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if (version := int(archive["format"])) > FORMAT:
                raise InputError(f"{path} has format {version}, but this release reads up to {FORMAT}: upgrade")
            return dict(archive)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError) as error:
        raise InputError(f"{path} is damaged, or is not a saved map: {error}") from None
