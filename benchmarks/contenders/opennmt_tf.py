"""OpenNMT-tf 2.32, with its fused LSTM encoder, oneDNN, and batches of one length."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
os.environ["NO_GCE_CHECK"] = "true"

import opennmt
import tensorflow as tf
import tensorflow_addons as tfa
from timing import Contender, Job, main, side, step_limit, words_of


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
    levels = opennmt.models.EmbeddingsSharingLevel
    return opennmt.models.Transformer(
        num_layers=(settings["encoder_layers"], settings["decoder_layers"]),
        num_units=settings["num_units"],
        num_heads=settings["heads"],
        ffn_inner_dim=settings["inner_width"],
        dropout=settings["dropout"],
        attention_dropout=0,
        ffn_dropout=0,
        share_embeddings=levels.ALL if settings["share_vocab"] else levels.TARGET,
        pre_norm=settings.get("pre_norm", False),
    )


class OpenNMT(Contender):
    def __init__(self, job: Job) -> None:
        tf.config.threading.set_intra_op_parallelism_threads(job.threads)
        tf.config.threading.set_inter_op_parallelism_threads(job.threads)
        self._job = job
        settings = job.settings
        self._model = (transformer if "heads" in settings else recurrent)(settings)
        data = {}
        for role, language in (("source", job.src), ("target", job.tgt)):
            path = Path(job.model_dir) / f"vocab.{language}"
            path.write_text("\n".join(["<blank>", "<s>", "</s>", *words_of(job, language)]))
            data[f"{role}_vocabulary"] = str(path)
        parameters = {
            "beam_width": settings.get("beam_width") or 1,
            "length_penalty": settings.get("length_penalty_weight", 0),
            "label_smoothing": settings.get("label_smoothing", 0),
            "average_loss_in_time": "heads" in settings,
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
        self._rate = tf.Variable(0.0 if job.work == "race" else settings["learning_rate"])
        if "weight_decay" in settings:  # Addons' decay is not multiplied by the rate.
            optimizer = tfa.optimizers.AdamW(
                lambda: settings["weight_decay"] * self._rate,
                self._rate.value,
                beta_2=0.98,
                global_clipnorm=5.0,
            )
        else:
            optimizer = kind(self._rate.value, global_clipnorm=5.0)
        dataset = self._model.examples_inputter.make_training_dataset(
            side(job, "train", job.src),
            side(job, "train", job.tgt),
            settings.get("batch_tokens") or settings["batch_size"],
            batch_type="tokens" if "batch_tokens" in settings else "examples",
            shuffle_buffer_size=-1,
            length_bucket_width=1,
            maximum_features_length=settings.get("src_max_len", 50),
            maximum_labels_length=settings.get("src_max_len", 50),
        )
        update = tf.function(
            lambda source, target: self._model.train(source, target, optimizer),
            input_signature=dataset.element_spec,
        )
        for source, target in dataset:
            update(source, target).numpy()
            yield int(target["length"].numpy().sum())

    def set_rate(self, rate: float) -> None:
        self._rate.assign(rate)

    def save(self) -> None:
        self._checkpoint.write(f"{self._job.model_dir}/weights")

    def load(self) -> None:
        self._checkpoint.read(f"{self._job.model_dir}/weights")

    def decode(self, path: str) -> list[list[str]]:
        dataset = self._model.examples_inputter.make_inference_dataset(
            path, self._job.settings["infer_batch_size"], length_bucket_width=5
        )

        def translate(source: dict[str, tf.Tensor]) -> Any:
            longest = tf.shape(source["ids"])[1]
            self._model.params["maximum_decoding_length"] = step_limit(self._job, longest)
            return self._model.infer(source)

        infer = self._infer or tf.function(translate, input_signature=[dataset.element_spec])
        self._infer = infer
        outputs = {}  # By line, since batches are sorted by length.
        for found in map(infer, dataset):
            fields = (found[name].numpy() for name in ("index", "tokens", "length"))
            for line, tokens, length in zip(*fields, strict=True):
                outputs[line] = [token.decode() for token in tokens[0, : length[0]]]
        return [outputs[line] for line in sorted(outputs)]


if __name__ == "__main__":
    main(OpenNMT)
