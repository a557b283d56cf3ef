"""From a program's text to a model."""
