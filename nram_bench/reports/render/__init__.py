"""Tables as terminal text, Markdown, LaTeX and HTML, with every name kept as text, and the plots."""

import tomllib
from pathlib import Path
from typing import Any

TEMPLATES = Path(__file__).with_name("templates")
IMAGE_KINDS = ("png", "svg", "pdf")


def read_style(name: str) -> dict[str, Any]:
    return tomllib.loads((TEMPLATES / name).read_text(encoding="utf-8"))
