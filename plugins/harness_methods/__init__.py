"""The built-in methods, a file each. Files that start with `_` hold the stages they share."""
