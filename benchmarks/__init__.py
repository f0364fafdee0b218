"""Speed beside the peers, in one run on real images: `python -m benchmarks --help`."""
