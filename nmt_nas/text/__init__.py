"""Lines, vocabularies, subwords, batches and metrics."""
