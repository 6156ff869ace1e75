"""The model of tensorflow/nmt, with searchable cells and attention."""
