"""One plug-in of each kind for nram-bench. It imports nothing here, so each part loads alone."""
