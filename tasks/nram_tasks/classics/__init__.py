"""The `classics` suite: twenty well-known algorithms, as functions."""
