"""Plain data as a ZIP of JSON and NumPy arrays, read without trusting any of it."""

import hashlib
import io
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from ratiokit._core import Array, InputError

VERSION = 2
MAX_BYTES = 2**28  # unpacked: 256 MiB
_MAX_DOCUMENT_BYTES = 2**25  # JSON takes many times its size in memory
_MAX_MEMBERS = 10_000  # twice what the widest monitor has. zipfile lists them all before it reads any
_FORMAT, _DOCUMENT, _DIGEST = "ratiokit monitor", "monitor.json", "sha256.txt"
_FLOATS = np.dtype("<f8")
# What zipfile, json and NumPy raise on bytes that are not theirs. A missing member is a LookupError.
_UNREADABLE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, LookupError, OverflowError)


class Damage(Exception):
    """A file is not as it was written. The message says how."""


def packed(document: Mapping[str, Any]) -> bytes:
    """Each array in the document becomes a member, and its name stands in its place. Equal data give equal bytes."""
    arrays: dict[str, bytes] = {}

    def stored(array: Array) -> str:
        np.save(out := io.BytesIO(), np.ascontiguousarray(array, _FLOATS), allow_pickle=False)
        arrays[name := f"{len(arrays)}.npy"] = out.getvalue()
        return name

    text = json.dumps({"format": _FORMAT, "version": VERSION, **document}, default=stored, allow_nan=False)
    members = {_DOCUMENT: text.encode(), **arrays}
    members[_DIGEST] = _digest(members)
    if excess := _excess({name: len(data) for name, data in members.items()}):
        raise InputError(f"The monitor would unpack to {excess}. Watch fewer columns.")
    with ZipFile(out := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED)
    return out.getvalue()


def unpacked(path: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The document, and the other members for `as_array`."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path} has {size:,} bytes, and the limit of a monitor is {MAX_BYTES:,}.")
    members = _members(path, path.read_bytes())
    try:
        document = json.loads(members[_DOCUMENT])
    except _UNREADABLE as error:
        raise Damage(f"it has no readable {_DOCUMENT}") from error
    if not isinstance(document, dict) or document.get("format") != _FORMAT or type(document.get("version")) is not int:
        raise Damage("it does not name its format and version")
    if document["version"] > VERSION:
        newer = f"format version {document['version']}"
        raise InputError(f"{path} has {newer}, and this ratiokit reads up to version {VERSION}. Upgrade ratiokit.")
    if members.pop(_DIGEST, None) != _digest(members) or document["version"] < 1:
        raise Damage("its contents do not match their checksum")
    return document, members


def as_array(data: bytes, shape: tuple[int, ...]) -> Array:
    """An array of floats, where −1 is any length. Unlike `np.load`, this allocates nothing on a header's word."""
    header = io.BytesIO(data)
    try:
        npy.read_magic(header)
        own, is_fortran, dtype = npy.read_array_header_1_0(header)
        array = np.frombuffer(data, _FLOATS, offset=header.tell()).reshape(own).astype(float)
    except Exception as error:  # NumPy lets the errors of Python's own parsers through
        raise Damage("an array cannot be read") from error
    fits = array.ndim == len(shape) and all(
        wanted in (-1, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    if is_fortran or dtype != _FLOATS or not fits:
        raise Damage("an array has the wrong type or shape")
    return array


def _members(path: Path, data: bytes) -> dict[str, bytes]:
    if data.count(b"PK\1\2") > _MAX_MEMBERS:  # which opens each entry of the directory
        raise Damage("it has too many members")
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            entries = {entry.filename: entry for entry in archive.infolist()}
            if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries.values()):
                raise Damage("it is compressed in another way")  # whose output zipfile does not bound
            if not (excess := _excess({name: entry.file_size for name, entry in entries.items()})):
                # Without a size, zipfile would inflate all of a member that understates its own.
                return {name: archive.open(entry).read(entry.file_size) for name, entry in entries.items()}
    except _UNREADABLE as error:
        raise Damage("it is not a whole ZIP archive") from error
    raise InputError(f"{path} unpacks to {excess}.")


def _excess(sizes: Mapping[str, int]) -> str | None:
    limits = {
        "bytes": (sum(sizes.values()), MAX_BYTES),
        "bytes of JSON": (sizes.get(_DOCUMENT, 0), _MAX_DOCUMENT_BYTES),
    }
    rng = (f"{size:,} {what}, and the limit is {most:,}" for what, (size, most) in limits.items() if size > most)
    return next(rng, None)


def _digest(members: Mapping[str, bytes]) -> bytes:
    """As sha256sum writes it. A ZIP's own checksums would pass a member that was edited, removed or renamed."""
    return "".join(f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in sorted(members)).encode()
