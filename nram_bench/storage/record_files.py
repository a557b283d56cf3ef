"""Reading records from folders."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from nram_bench.errors import InputError
from nram_bench.storage.records import FORMAT, Record
from nram_bench.storage.upgrade import upgrade_record

# These have defaults in the schema, but a file that lacks one must not pass for a run that scored nothing.
_REQUIRED = frozenset({"format", "fit", "solved", "robust", "attempts", "updates", "seconds", "model"})
_HALLMARKS = frozenset({"protocol", "recipe", "recipe_key", "status", "solved", "provenance"})
_KEY_IN_NAME = re.compile(r"-([0-9a-f]{16}-\d+)\.json$")


class StoredRecord(NamedTuple):
    path: Path
    record: Record


class DamagedRecord(NamedTuple):
    path: Path
    reason: str


def json_files(folder: Path) -> Iterator[Path]:
    """At any depth, in order, through links. Hidden files and folders are left out."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.")

    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            if name.lower().endswith(".json") and not name.startswith("."):
                yield Path(parent, name)


def key_in_name(path: Path) -> str | None:
    """The key of the run that a sweep stored under this name."""
    match = _KEY_IN_NAME.search(path.name)
    return match[1] if match else None


def read_record(path: Path) -> StoredRecord | DamagedRecord | None:
    """Read a record of any format so far. None is for JSON that is plainly something else."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        return DamagedRecord(path, f"it cannot be read ({error.strerror})")
    except UnicodeDecodeError:
        return DamagedRecord(path, "it is not UTF-8 text")
    try:
        record = Record.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        return _diagnose(path, text, f"field {'.'.join(map(str, problem['loc']))!r}: {problem['msg']}")
    _require_known_format(path, record.format)
    if missing := _REQUIRED - record.model_fields_set:
        return DamagedRecord(path, f"it lacks the field {min(missing)!r}")
    return StoredRecord(path, upgrade_record(record))


def _diagnose(path: Path, text: str, problem: str) -> DamagedRecord | None:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        return DamagedRecord(path, "it is not whole JSON")
    fields = content if isinstance(content, dict) else {}
    if len(_HALLMARKS & fields.keys()) < 2 and not key_in_name(path):
        return None
    _require_known_format(path, fields.get("format"))
    return DamagedRecord(path, problem if fields else "it holds no fields")


def _require_known_format(path: Path, version: Any) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{path}: record format {version} is newer than this release's. Upgrade nram-bench.")
