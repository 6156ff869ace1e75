"""The experiments behind the block model's figures in docs/results.md."""
