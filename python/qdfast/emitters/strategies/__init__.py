"""Evolution strategies, which learn where to sample from ranked samples."""
