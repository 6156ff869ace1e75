"""The tutorial's flags that are not the model's. Imports no TensorFlow."""

import dataclasses

from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.settings import GnmtSettings
from nmt_nas.settings import Config, setting
from nmt_nas.text.metrics import METRICS
from nmt_nas.training.config import DeviceConfig
from nmt_nas.tutorial.folder import VocabConfig


@dataclasses.dataclass(frozen=True)
class JobConfig(Config):
    """Data and evaluation"""

    out_dir: str = setting("", "The model folder, which training makes or resumes.")
    train_prefix: str = setting("", "Training text is in <prefix>.<suffix>. It may be a glob.")
    dev_prefix: str = setting("", "Development text.")
    test_prefix: str = setting("", "Test text, if any.")
    metrics: str = setting("bleu", f"Any of {', '.join(METRICS)}, separated by commas.")
    steps_per_external_eval: int = setting(0, "0 is 50 x --steps_per_stats.", at_least=0)
    avg_ckpts: bool = setting(False, "Also score the mean of the last --num_keep_ckpts.")
    num_translations_per_input: int = setting(1, "Beam or sampled lines an input.", at_least=1)
    override_loaded_hparams: bool = setting(False, "Ignore the saved settings.")
    log_device_placement: bool = setting(False, "Log each op's device.")
    use_char_encode: bool = setting(False, "Cannot work, here or in the original.")
    time_major: bool = setting(True, "Has no effect.")
    colocate_gradients_with_ops: bool = setting(True, "Has no effect.")
    max_train: int = setting(0, "Has no effect.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.metric_names or set(self.metric_names) - set(METRICS):
            raise InputError(f"--metrics={self.metrics} must list some of: {', '.join(METRICS)}.")
        if self.use_char_encode:
            raise InputError(
                "--use_char_encode cannot work: the tutorial has no layer that embeds characters. "
                "For an open vocabulary, use subwords."
            )

    @property
    def metric_names(self) -> list[str]:
        names = (name.strip().lower() for name in self.metrics.split(","))
        return list(dict.fromkeys(filter(None, names)))


@dataclasses.dataclass(frozen=True)
class CallConfig(Config):
    """This call (not saved in hparams)"""

    hparams_path: str = setting("", "A JSON file of settings. Explicit flags override it.")
    ckpt: str = setting("", "A checkpoint prefix, to decode with or to go on training from.")
    init_from: str = setting("", "A model folder to fine-tune, with a fresh schedule.")
    inference_input_file: str = setting("", "Decode this file instead of training.")
    inference_output_file: str = setting("", "Where its translations go.")
    inference_ref_file: str = setting("", "Score them against this file.")
    inference_list: str = setting("", "Decode only these 0-based lines, and draw their attention.")
    num_workers: int = setting(1, "Decoding jobs that share the input.", at_least=1)
    jobid: int = setting(0, "Which of them this is.", at_least=0)
    scope: str = setting("", "Has no effect.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.inference_input_file:
            self.require("inference_output_file")
        elif self.inference_output_file or self.inference_ref_file or self.inference_list:
            self.require("inference_input_file")
        elif self.num_workers > 1:
            raise InputError("--num_workers shares decoding. To share training, set TF_CONFIG.")
        if self.jobid >= self.num_workers:
            raise InputError(
                f"--jobid={self.jobid} must be below --num_workers={self.num_workers}."
            )
        if self.inference_list and self.num_workers > 1:
            raise InputError("--inference_list needs --num_workers=1.")
        if self.init_from and (self.ckpt or self.inference_input_file):
            raise InputError("--init_from starts a training run, without --ckpt.")
        if not all(number.strip().isdecimal() for number in self._listed):
            raise InputError(f"--inference_list={self.inference_list} must be like 0,3,7.")

    @property
    def _listed(self) -> list[str]:
        return self.inference_list.split(",") if self.inference_list else []

    @property
    def line_numbers(self) -> list[int]:
        return list(map(int, self._listed))


SAVED_GROUPS: tuple[type[Config], ...] = (
    VocabConfig,
    JobConfig,
    DeviceConfig,
    *GnmtSettings.GROUPS,
)
GROUPS: tuple[type[Config], ...] = (CallConfig, *SAVED_GROUPS)
