"""What a lab does with predictions: review them, report them, and check its labels."""
