"""The subject of the plugin tutorial, docs/plugins.md."""
