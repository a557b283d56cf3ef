"""Where the published experiments are, in a checkout or an install, and what `published:NAME` stands for."""

from os import PathLike
from pathlib import Path

from nram_bench.errors import known_name

_PREFIX = "published:"
_PACKAGE = Path(__file__).parent
# The wheel has them inside the package.
FOLDER = _PACKAGE / "results" if (_PACKAGE / "results").is_dir() else _PACKAGE.parent / "results"
_FIRST = ("leaderboard", "textbook", "gradient", "table1")  # The rest follow by name.
_BEST_MODELS = "textbook"  # Nearly all of its models are `clean`.


def experiments() -> dict[str, Path]:
    """Every folder with a runs.csv. Where two have the same thing, the earlier one speaks for us."""
    found = {file.parent.name: file.parent for file in sorted(FOLDER.glob("*/runs.csv"))}
    return {name: found[name] for name in (*_FIRST, *found) if name in found}


def results_path(given: str | PathLike[str]) -> Path:
    """`published:table1` is that experiment's folder. Any other path is itself."""
    if (name := _published_name(given)) is None:
        return Path(given)
    return experiments()[known_name("published experiment", name, experiments())]


def model_file(given: str | PathLike[str]) -> Path:
    """`published:copy`, `published:table1/copy` or `published:leaderboard/gradient/copy`, or else a path."""
    if (name := _published_name(given)) is None:
        return Path(given)
    experiment, slash, rest = name.removesuffix(".safetensors").partition("/")
    best_first = sorted(experiments().values(), key=lambda folder: folder.name != _BEST_MODELS)
    folders = [results_path(_PREFIX + experiment)] if slash else best_first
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
