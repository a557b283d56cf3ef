"""Learning from examples. Nothing here sees a task, a reference program or a test set."""
