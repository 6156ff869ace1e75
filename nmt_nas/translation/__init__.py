"""What is true of every translation model: folders, decoding, export and the search task."""
