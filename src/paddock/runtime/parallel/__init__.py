"""A parallel map for a step: in one process, on supervised workers, or on MPI ranks.

A step's driver hands out tasks, and whoever is free takes the next. A task's answer must depend
only on the task, so where it runs, and how often, changes no result.
"""
