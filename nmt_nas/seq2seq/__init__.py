"""The tensorflow/nmt translation model, with searchable cells and attention."""
