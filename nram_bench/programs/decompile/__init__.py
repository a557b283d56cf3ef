"""From a model to a program in the step language."""
