"""Table 1 of Kurach, Andrychowicz and Sutskever, "Neural Random-Access Machines" (ICLR 2016)."""

HEADINGS = ("train error", "generalisation", "discretisation")
TABLE_1 = {
    **dict.fromkeys(("access", "increment", "copy", "reverse", "swap"), ("0", "perfect", "perfect")),
    "permutation": ("0", "almost perfect", "perfect"),
    "listk": ("0", "strong", "hurts"),
    "listsearch": ("0", "weak", "hurts"),
    "merge": ("1%", "weak", "hurts"),
    "walkbst": ("0.3%", "strong", "hurts"),
}
