"""The machine: its definition, in NumPy, with nothing of any backend or task."""
