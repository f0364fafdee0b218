"""From files to samples and folds: listing, decoding, downloading and generating."""
