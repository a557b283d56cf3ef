"""Seeds as people write them: `3`, `0-9`, `1,5,7`."""

import re
from collections.abc import Iterable, Iterator
from numbers import Integral

from nram_bench import limits
from nram_bench.config.documents import require_modest
from nram_bench.errors import InputError, shown, unwrapped

Seeds = int | str | Iterable[int | str]

LARGEST_SEED = 2**32 - 1  # NumPy's RandomState takes no more.


def parse_seeds(seeds: Seeds) -> list[int]:
    """Each seed once, in the order given. A range includes both ends."""
    items = [seeds] if isinstance(seeds, str | range) or not isinstance(seeds, Iterable) else seeds
    found: list[int] = []
    for span in (span for item in items for span in _spans(item) if span):
        for end in (span[0], span[-1]):
            limits.require_within("A seed", end, 0, LARGEST_SEED)
        limits.require_within("The number of seeds", len(found) + len(span), 0, limits.RUNS)
        found += span
    if not found:
        raise _not_seeds(seeds)
    return list(dict.fromkeys(found))


def _spans(item: object) -> Iterator[range]:
    if isinstance(item, range):
        yield item
        return
    require_modest("The list of seeds", item)
    if not isinstance(item, str | Integral):
        raise _not_seeds(item)
    text = " ".join(unwrapped(str(item)).replace("–", "-").split()).replace(" - ", "-")
    if re.search(r"\d,0\d\d", text):
        raise InputError(f"Write seeds without thousands separators, not {shown(item)}.")
    for word in re.findall(r"[^,; ]+", text):
        if not (match := re.fullmatch(r"([0-9]{1,20})(?:-([0-9]{1,20}))?", word)):
            raise _not_seeds(item)
        first, last = int(match[1]), int(match[2] or match[1])
        if first > last:
            raise InputError(f"The seeds {word} run backwards. Write {last}-{first}.")
        yield range(first, last + 1)


def _not_seeds(value: object) -> InputError:
    return InputError(f"Seeds are whole numbers from 0, as in 3, 0-9 or 1,5,7, not {shown(value)}.")
