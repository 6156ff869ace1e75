"""The fast paths behind the equations of `layers/`: packing, scan, chunks and products."""
