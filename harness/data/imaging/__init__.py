"""Reading images and masks. `reading` leads from a file to its pixels."""
