"""OpenNMT-tf 2.32, with its fused LSTM encoder, oneDNN, and batches of one length."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
os.environ["NO_GCE_CHECK"] = "true"

import opennmt
import tensorflow as tf
from timing import Contender, Job, main, side, words_of


def recurrent(settings: dict[str, Any]) -> opennmt.models.Model:
    units = settings["num_units"]
    dropout = settings["dropout"]
    return opennmt.models.SequenceToSequence(
        opennmt.inputters.WordEmbedder(units),
        opennmt.inputters.WordEmbedder(units),
        opennmt.encoders.LSTMEncoder(settings["num_layers"] // 2, units, True, dropout=dropout),
        opennmt.decoders.AttentionalRNNDecoder(
            settings["num_layers"], units, opennmt.layers.ZeroBridge, dropout=dropout
        ),
    )


def transformer(settings: dict[str, Any]) -> opennmt.models.Model:
    return opennmt.models.Transformer(
        num_layers=settings["blocks"],
        num_units=settings["num_units"],
        num_heads=settings["heads"],
        ffn_inner_dim=settings["inner_width"],
        dropout=settings["dropout"],
        attention_dropout=0,
        ffn_dropout=0,
        share_embeddings=opennmt.models.EmbeddingsSharingLevel.TARGET,
        pre_norm=False,
    )


class OpenNMT(Contender):
    def __init__(self, job: Job) -> None:
        tf.config.threading.set_intra_op_parallelism_threads(job.threads)
        tf.config.threading.set_inter_op_parallelism_threads(job.threads)
        self._job = job
        settings = job.settings
        self._model = (transformer if "blocks" in settings else recurrent)(settings)
        data = {}
        for role, language in (("source", job.src), ("target", job.tgt)):
            path = Path(job.model_dir) / f"vocab.{language}"
            path.write_text("\n".join(["<blank>", "<s>", "</s>", *words_of(job, language)]))
            data[f"{role}_vocabulary"] = str(path)
        parameters = {
            "beam_width": settings.get("beam_width") or 1,
            "maximum_decoding_length": 80,
            "label_smoothing": settings.get("label_smoothing", 0),
            "average_loss_in_time": "blocks" in settings,
        }
        self._model.initialize(data, parameters)
        self._model.create_variables()
        self._checkpoint = tf.train.Checkpoint(model=self._model)
        self._infer = None

    def steps(self) -> Iterator[int]:
        job = self._job
        settings = self._job.settings
        optimizers = tf.keras.optimizers.legacy
        kind = optimizers.Adam if settings["optimizer"] == "adam" else optimizers.SGD
        optimizer = kind(settings["learning_rate"], global_clipnorm=5.0)
        dataset = self._model.examples_inputter.make_training_dataset(
            side(job, "train", job.src),
            side(job, "train", job.tgt),
            settings.get("batch_tokens") or settings["batch_size"],
            batch_type="tokens" if "batch_tokens" in settings else "examples",
            shuffle_buffer_size=-1,
            length_bucket_width=1,
            maximum_features_length=50,
            maximum_labels_length=50,
        )
        update = tf.function(
            lambda source, target: self._model.train(source, target, optimizer),
            input_signature=dataset.element_spec,
        )
        for source, target in dataset:
            update(source, target).numpy()
            yield int(target["length"].numpy().sum())

    def save(self) -> None:
        self._checkpoint.write(f"{self._job.model_dir}/weights")

    def load(self) -> None:
        self._checkpoint.read(f"{self._job.model_dir}/weights")

    def decode(self, path: str) -> list[list[str]]:
        dataset = self._model.examples_inputter.make_inference_dataset(
            path, self._job.settings["infer_batch_size"], length_bucket_width=5
        )
        infer = self._infer or tf.function(
            self._model.infer, input_signature=[dataset.element_spec]
        )
        self._infer = infer
        outputs = []
        for found in map(infer, dataset):
            pairs = zip(found["tokens"].numpy(), found["length"].numpy(), strict=True)
            outputs += [list(tokens[0, : length[0]]) for tokens, length in pairs]
        return outputs


if __name__ == "__main__":
    main(OpenNMT)
