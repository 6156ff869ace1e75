"""Keeps the import path `nmt_nas.seq2seq.translator`."""
