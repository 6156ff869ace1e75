"""Corpora, tokenisers, vocabularies, batches and metrics."""
