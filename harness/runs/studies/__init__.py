"""The experiments of Lin (2013), on any dataset. Each is made of ordinary stored runs."""
