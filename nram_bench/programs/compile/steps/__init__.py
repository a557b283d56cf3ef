"""Compile the step language: `parser` gives each case's circuit, and `placement` fits it onto the gates."""
