"""The compiled part of the search on raw memories, and the data that it works on.

It has a folder of its own because an edit to any file beside a kernel compiles that kernel again.
"""
