"""Reads the settings and checkpoints of tensorflow/nmt."""

from pathlib import Path

import numpy as np

from nmt_nas.seq2seq.config import Settings
from nmt_nas.settings import Values
from nmt_nas.training import checkpoints


def settings_from_hparams(hparams: Values) -> Settings:
    """The tutorial leaves unset values null, and empties the architecture of a language model."""
    values = {name: value for name, value in hparams.items() if value is not None}
    values["attention_architecture"] = values.get("attention_architecture") or "standard"
    return Settings.from_values(values)


def read_checkpoint(prefix: Path, hparams: Values) -> dict[str, np.ndarray]:
    """The checkpoint's tensors, with the rows of partitioned embeddings in id order."""
    tensors = checkpoints.read(prefix)
    partitions = hparams.get("num_embeddings_partitions") or 1
    for name, tensor in tensors.items():
        if name.startswith("embeddings/") and "pretrain_embeddings" not in name:
            # Shard p holds the ids p, p + partitions, ..., and the shards are stacked.
            stored_ids = np.argsort(np.arange(len(tensor)) % partitions, kind="stable")
            tensors[name] = tensor[np.argsort(stored_ids)]
    return tensors
