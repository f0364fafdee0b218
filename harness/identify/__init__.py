"""From a trained model to identifications."""
