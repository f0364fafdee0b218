"""From a request to stored results: plan, fold tasks, workers."""
