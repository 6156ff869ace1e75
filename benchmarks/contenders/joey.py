"""JoeyNMT 2.3: its model, batches and search, without its logging and validation."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from joeynmt.config import _check_special_symbols
from joeynmt.data import load_data
from joeynmt.model import build_model
from joeynmt.search import search
from timing import Contender, Job, main, step_limit, words_of


def recurrent(settings: dict[str, Any]) -> dict[str, Any]:
    units = settings["num_units"]
    layers = settings["num_layers"]
    shared = {"type": "recurrent", "rnn_type": "lstm", "hidden_size": units}
    shared |= {"embeddings": {"embedding_dim": units}, "dropout": settings["dropout"]}
    decoder = {"attention": "luong", "input_feeding": True, "init_hidden": "last"}
    return {
        "encoder": {**shared, "num_layers": layers // 2, "bidirectional": True},
        "decoder": {**shared, **decoder, "num_layers": layers},
    }


def transformer(settings: dict[str, Any]) -> dict[str, Any]:
    stack = {
        "type": "transformer",
        "num_heads": settings["heads"],
        "hidden_size": settings["num_units"],
        "ff_size": settings["inner_width"],
        "dropout": settings["dropout"],
        "layer_norm": "pre" if settings.get("pre_norm") else "post",
        "embeddings": {"embedding_dim": settings["num_units"], "scale": True},
    }
    return {
        "encoder": {**stack, "num_layers": settings["encoder_layers"]},
        "decoder": {**stack, "num_layers": settings["decoder_layers"]},
        "tied_embeddings": settings["share_vocab"],
        "tied_softmax": True,
    }


class Joey(Contender):
    def __init__(self, job: Job) -> None:
        torch.set_num_threads(job.threads)
        self._job = job
        settings = job.settings
        self._folder = Path(job.model_dir)
        self._data: dict[str, Any] = {
            "train": f"{job.data_dir}/train",
            "test": str(self._folder / "input"),
            "dataset_type": "plain",
            "special_symbols": SimpleNamespace(**_check_special_symbols({})),
        }
        for role, language in (("src", job.src), ("trg", job.tgt)):
            path = self._folder / f"vocab.{language}"
            path.write_text("\n".join(words_of(job, language)))
            self._data[role] = {"lang": language, "level": "word", "voc_file": str(path)}
            self._data[role]["max_length"] = settings.get("src_max_len", 50)
        source, target, self._train, _, _ = load_data(self._data, ["train"])
        shape = (transformer if "heads" in settings else recurrent)(settings)
        self._model = build_model(shape, source, target)
        self._model.loss_function = ("crossentropy", settings.get("label_smoothing", 0.0))
        self._markers = {"pad_index": target.pad_index, "eos_index": target.eos_index}
        self._tests: dict[str, Any] = {}

    def steps(self) -> Iterator[int]:
        model = self._model.train()
        settings = self._job.settings
        rate = settings["learning_rate"]
        if "weight_decay" in settings:
            decay = settings["weight_decay"]
            optimizer = torch.optim.AdamW(model.parameters(), rate, (0.9, 0.98), weight_decay=decay)
        else:
            kind = torch.optim.Adam if settings["optimizer"] == "adam" else torch.optim.SGD
            optimizer = kind(model.parameters(), rate)
        self._optimizer = optimizer
        if self._job.work == "race":
            self.set_rate(0.0)
        batches = self._train.make_iter(
            settings.get("batch_tokens") or settings["batch_size"],
            "token" if "batch_tokens" in settings else "sentence",
            shuffle=True,
            **self._markers,
        )
        while True:
            for batch in batches:
                batch.sort_by_src_length()
                loss = model(return_type="loss", **vars(batch))[0]
                batch.normalize(loss, "batch").backward()
                torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
                optimizer.step()
                optimizer.zero_grad()
                yield batch.ntokens

    def set_rate(self, rate: float) -> None:
        self._optimizer.param_groups[0]["lr"] = rate

    def save(self) -> None:
        torch.save(self._model.state_dict(), self._folder / "weights")

    def load(self) -> None:
        """Also reads the inputs, since JoeyNMT loads its vocabularies again with each."""
        self._model.load_state_dict(torch.load(self._folder / "weights"))
        for path in (self._job.warm_up_file, self._job.input_file):
            shutil.copy(path, self._folder / f"input.{self._job.src}")
            self._tests[path] = load_data(self._data, ["test"])[-1]

    def decode(self, path: str) -> list[list[str]]:
        model = self._model.eval()
        settings = self._job.settings
        if self._job.work == "translate":
            # This is not timed. A step projects its whole prefix, and reads only the last position.
            model.decoder.output_layer.register_forward_pre_hook(lambda _, x: x[0][:, -1:])
        outputs = []
        for batch in self._tests[path].make_iter(settings["infer_batch_size"], **self._markers):
            order = batch.sort_by_src_length()
            steps = step_limit(self._job, batch.src.shape[1])
            width = settings.get("beam_width") or 1
            penalty = settings.get("length_penalty_weight") or -1
            with torch.no_grad():
                ids = search(model, batch, steps, width, penalty)[0]
            for words in model.trg_vocab.arrays_to_sentences(ids[order]):
                outputs.append([word for word in words if word != "</s>"])
        return outputs


if __name__ == "__main__":
    main(Joey)
