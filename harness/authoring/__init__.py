"""For plugin authors: starting a package, and checking a method."""
