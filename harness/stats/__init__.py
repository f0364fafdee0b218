"""Metrics, intervals and paired tests, all derived from stored predictions and scores."""
