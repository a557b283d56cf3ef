"""Recipes, settings and experiment files.

Settings are nested dicts, laid out as a recipe file is: `tables["optimizer"]["learning_rate"]`. `recipes`
finds a run's files, `merging` lays them and the overrides over one another, and `resolved` validates the
result against the method's pydantic model. That model is the only place that lists a method's settings.
"""
