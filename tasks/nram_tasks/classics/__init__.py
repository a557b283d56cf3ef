"""The `classics` suite: twenty algorithms that one loop cannot do, as functions."""
