"""nmt-nas and transga, set up as their binaries set themselves up."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

from benchmarks.contenders.timing import Contender, Job, main
from nmt_nas.api import NMT_NAS
from nmt_nas.runtime import collect_garbage_less_often
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import read_lines, split_tokens
from nmt_nas.training import checkpoints
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.devices import Devices
from nmt_nas.translation.data import ModelData
from nmt_nas.translation.inference import Inference
from nmt_nas.translation.model_folder import History, ModelFolder
from nmt_nas.translation.run import TranslationRun
from nmt_nas.translation.settings import TranslationSettings
from transga.binary import TRANSGA


class Ours(Contender):
    def __init__(self, job: Job) -> None:
        collect_garbage_less_often()
        self._devices = Devices.open(DeviceConfig())
        self._data = DataFolder.open(Path(job.data_dir))
        binary = TRANSGA if "genome" in job.settings else NMT_NAS
        settings = cast(TranslationSettings, binary.settings_from(job.settings))
        self._folder = ModelFolder(Path(job.model_dir), settings, self._data.config, History(), {})

    def steps(self) -> Iterator[int]:
        self._training = ModelData(self._data, self._folder.settings.data_request).for_training()
        self._run = TranslationRun(self._folder.settings, self._training, self._devices)
        return (report.predictions for report in self._run.trainer.run(self._run.batches_from))

    def save(self) -> None:
        self._folder.write_all(self._training.sides, self._training.dev.tokenizer)
        weights = checkpoints.values_of(self._run.trainer.named_state())
        checkpoints.save(self._folder.path, self._run.trainer.step, weights, keep=1)

    def load(self) -> None:
        folder = self._folder
        self._inference = Inference.load(folder, folder.settings, lanes=self._devices.lanes)

    def decode(self, path: str) -> list[list[str]]:
        return self._inference.translate(list(map(split_tokens, read_lines(Path(path)))))


if __name__ == "__main__":
    main(Ours)
