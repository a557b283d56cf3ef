"""Picture files, and pictures of fuzzy traces."""

import os
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nram_bench.errors import InputError
from nram_bench.machine import Array
from nram_bench.programs.render.trace_table import Trace

_FORMATS = (".png", ".svg", ".pdf")
_DPI = 96
MOST_INCHES = 80


def picture_file(path: str | os.PathLike[str]) -> Path:
    """Check the name of a picture, and make its folder."""
    file = Path(path)
    if file.suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot tell the picture format of {path}. End its name in {', '.join(_FORMATS)}.")
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def draw_trace(trace: Trace, addresses: Array, file: Path) -> None:
    """Draw where each read and write goes over time, above the chance of stopping at each step."""
    steps, accesses = addresses.shape[:2]
    figure = Figure(figsize=(7, 1.6 + 2.2 * accesses), layout="constrained")
    panels = np.atleast_1d(figure.subplots(accesses + 1, sharex=True, height_ratios=[2] * accesses + [1]))
    for axes, access, chances in zip(
        panels, trace[0]["accesses"], np.moveaxis(addresses, 0, -1), strict=False
    ):
        extent = (0.5, steps + 0.5, -0.5, len(chances) - 0.5)
        image = axes.imshow(chances, "Blues", vmin=0, vmax=1, aspect="auto", origin="lower", extent=extent)
        axes.set_ylabel(f"{access['gate']} address")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        figure.colorbar(image, ax=axes, label="probability")
    panels[-1].bar(range(1, steps + 1), [step["stop"] for step in trace[:-1]], color="#0072b2")
    panels[-1].set(xlabel="step", ylabel="P(stop here)", ylim=(0, 1))
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.savefig(file, dpi=min(150, _DPI * MOST_INCHES / figure.get_figheight()))
