"""Write a model as plain Python that imports nothing, from its source or else from its weights."""
