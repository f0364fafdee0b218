"""What a plugin author builds on, and how plugins are found."""
