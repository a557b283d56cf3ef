"""Table 1 of Kurach, Andrychowicz and Sutskever, "Neural Random-Access Machines" (ICLR 2016)."""

from typing import NamedTuple


class Published(NamedTuple):
    train_error: str
    generalisation: str
    discretisation: str


_PERFECT = Published("0", "perfect", "perfect")

TABLE_1 = {
    **dict.fromkeys(("access", "increment", "copy", "reverse", "swap"), _PERFECT),
    "permutation": Published("0", "almost perfect", "perfect"),
    "listk": Published("0", "strong", "hurts"),
    "listsearch": Published("0", "weak", "hurts"),
    "merge": Published("1%", "weak", "hurts"),
    "walkbst": Published("0.3%", "strong", "hurts"),
}
LARGEST_SIZE = 50

DEPARTURES = (
    "The paper shows one selected model per task, with no settings or times, so every recipe here is ours. "
    "Its “perfect” is no error up to size 50, and “hurts” is a discrete error of 70% or more.",
    "Our test examples vary the spare memory, and our step limits and the discrete machine's halting rule "
    "are our own. Paths in walkbst are written with 1 and 2, because 0 ends them.",
    "Recipes other than “paper” may use techniques that the paper does not describe. The paper trained a "
    "hard task in about 1 attempt of 100; only rows limited to 1 attempt can be held against that rate.",
)
