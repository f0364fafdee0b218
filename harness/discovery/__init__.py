"""Finding plugins, and building their methods by name."""
