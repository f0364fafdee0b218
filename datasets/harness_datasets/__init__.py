"""The built-in dataset adapters, each with its protocols and published figures."""
