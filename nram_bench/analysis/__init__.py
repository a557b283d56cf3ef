"""Records as typed DataFrames, their groups and their statistics."""
