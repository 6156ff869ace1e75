"""What `python -m nmt_nas.nmt` adds to the library: the flags, files and logs of tensorflow/nmt."""
