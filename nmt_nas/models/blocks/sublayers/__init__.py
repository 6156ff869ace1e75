"""The built-in sublayers, one to a file. `../sublayer.py` says what each must give."""
