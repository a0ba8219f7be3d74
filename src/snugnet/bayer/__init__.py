"""Running demosaicing models on Bayer mosaics. No files but models, no torch."""
