"""Runs from start to record: one at a time, in sweeps, and in tuning."""
