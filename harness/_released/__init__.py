"""Released names that no longer fit the structure. Every shim that keeps one working is here."""
