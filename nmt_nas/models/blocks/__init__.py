"""The block model: an encoder and a decoder, each a sequence of sublayers."""
