"""What `figures` draws on a Matplotlib figure."""
