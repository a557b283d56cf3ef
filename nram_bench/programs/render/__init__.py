"""Programs and traces as text and as pictures."""
