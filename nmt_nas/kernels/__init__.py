"""The fast paths behind the equations of `layers/`: gradients, layouts and chunk sizes."""
