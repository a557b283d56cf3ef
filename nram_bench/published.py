"""Where the published experiments are, in a checkout or an install, and what `published:NAME` stands for."""

from os import PathLike
from pathlib import Path

from nram_bench.errors import known_name

_PREFIX = "published:"
_PACKAGE = Path(__file__).parent
# The wheel has them inside the package.
FOLDER = _PACKAGE / "results" if (_PACKAGE / "results").is_dir() else _PACKAGE.parent / "results"


def experiments() -> dict[str, Path]:
    """Every folder with a runs.csv: the leaderboard, and then the others by name."""
    folders = sorted(file.parent for file in FOLDER.glob("*/runs.csv"))
    folders.sort(key=lambda folder: folder.name != "leaderboard")
    return {folder.name: folder for folder in folders}


def results_path(given: str | PathLike[str]) -> Path:
    """`published:paper` is that experiment's folder. Any other path is itself."""
    if (name := _published_name(given)) is None:
        return Path(given)
    return experiments()[known_name("published experiment", name, experiments())]


def model_file(given: str | PathLike[str]) -> Path:
    """`published:copy`, `published:clean/copy` or `published:leaderboard/gradient/copy`, or else a path."""
    if (name := _published_name(given)) is None:
        return Path(given)
    experiment, slash, rest = name.removesuffix(".safetensors").partition("/")
    folders = [results_path(_PREFIX + experiment)] if slash else list(experiments().values())
    models: dict[str, Path] = {}
    for folder in (folder / "models" for folder in folders):
        for file in sorted(folder.glob("**/*.safetensors" if slash else "*.safetensors")):
            models.setdefault(file.relative_to(folder).with_suffix("").as_posix(), file)
    return models[known_name("published model", rest if slash else experiment, models)]


def _published_name(given: str | PathLike[str]) -> str | None:
    text = Path(given).as_posix().strip()
    return (
        text[len(_PREFIX) :].strip()
        if text.lower().startswith(_PREFIX) and not Path(given).exists()
        else None
    )
