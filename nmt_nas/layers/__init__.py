"""Keras layers, and the packed recurrence that trains them."""
