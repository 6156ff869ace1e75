"""Commands parse flags, call the Python interface, and print."""
