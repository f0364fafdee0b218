"""Metrics and intervals, all derived from stored predictions."""
