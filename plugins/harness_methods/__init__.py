"""The built-in methods, a file each, and the swappable stages, a file for each kind."""
