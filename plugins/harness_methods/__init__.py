"""The built-in methods, a file for each family, and the swappable stages, a file for each kind."""
