"""The small files that describe a bundle: the options of its tables, and its manifest."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError

from nram_bench.config.documents import read_toml
from nram_bench.errors import InputError
from nram_bench.storage.records import FORMAT

TIMINGS = "timings.json"
OPTIONS = "tables/options.toml"
MANIFEST = "bundle.toml"

_Document = TypeVar("_Document", bound=BaseModel)


class TableOptions(BaseModel):
    """All that it takes, besides the runs, to make the tables again."""

    score: str = "solved"
    baseline: str | None = None
    by: list[str] = []
    seconds: float | None = None
    notes: list[str] = []  # About what was left out of runs.csv.


class Manifest(BaseModel):
    format: int = Field(le=FORMAT)
    files: dict[str, str]  # A hash of each file that publishing wrote, and so may replace.


def read_options(folder: Path) -> TableOptions:
    return _read_document(folder / OPTIONS, TableOptions) or TableOptions()


def read_manifest(folder: Path) -> Manifest | None:
    return _read_document(folder / MANIFEST, Manifest)


def _read_document(path: Path, kind: type[_Document]) -> _Document | None:
    if not path.exists():
        return None
    try:
        return kind.model_validate(read_toml(path))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{path} is not as this release publishes it ({problem['loc'][0]}: {problem['msg']}). "
            "Restore it, move it away, or upgrade nram-bench."
        ) from error
