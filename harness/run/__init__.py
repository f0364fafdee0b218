"""A request becomes a plan of tasks, and their results are stored."""
