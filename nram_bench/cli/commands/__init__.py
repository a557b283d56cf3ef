"""One module per command. Each has a `command` function, and imports what is heavy inside it."""
