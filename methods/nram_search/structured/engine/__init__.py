"""The compiled part of the search. It has a folder of its own, since any edit here empties its cache."""
