"""The search for typed tasks: annealing over programs with variables, lists and nested loops."""
