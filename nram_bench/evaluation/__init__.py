"""Test sets and scores."""
