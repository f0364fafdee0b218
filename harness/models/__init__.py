"""Training a model, and answering with it in this process."""
