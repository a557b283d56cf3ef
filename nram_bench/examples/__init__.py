"""Files and functions as tasks: reading them, their types, and their layout in memory."""
