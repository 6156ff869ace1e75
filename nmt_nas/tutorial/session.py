"""When the tutorial saves and evaluates, what it keeps, and the lines that it logs."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from nmt_nas.scores import PERPLEXITY
from nmt_nas.training import checkpoints
from nmt_nas.training.session import Session
from nmt_nas.training.trainer import STEP_NAME
from nmt_nas.translation.run import TranslationRun
from nmt_nas.tutorial.decoder import say, timed
from nmt_nas.tutorial.evaluator import Evaluator, Scores, summarize
from nmt_nas.tutorial.job import Job, write_hparams


class TutorialSession(Session):
    def __init__(
        self, job: Job, run: TranslationRun, saved: Sequence[Path], evaluator: Evaluator
    ) -> None:
        # Users make this folder themselves, and keep logs in it, so it needs no marker.
        super().__init__(run, job.out_dir, marker=None, saved=saved)
        self._job = job
        self._sides = run.data.sides
        self._evaluator = evaluator
        self._weights = run.model.named_weights()
        self._steps_per_epoch = run.steps_per_epoch
        self._started = time.time()
        self._log_path = self.folder / f"log_{int(self._started)}"
        self._decoded_step = 0  # Nothing is decoded at step 0.
        self._decoded: Scores = {}

    def log(self, line: str) -> None:
        say(line)
        with self._log_path.open("a", encoding="utf-8") as file:
            file.write(f"{line}\n")

    def state(self) -> checkpoints.Tensors:
        return self._job.folder.as_stored(super().state())

    def read_checkpoint(self, prefix: Path) -> checkpoints.Tensors:
        return self._job.folder.read_checkpoint(prefix)

    def start(self) -> None:
        call = self._job.call
        if call.ckpt:
            self.trainer.restore(self.read_checkpoint(Path(call.ckpt)), Path(call.ckpt))
        elif call.init_from:
            self._job.folder.load_weights(self._weights, self._job.settings.decoding)
            self.trainer.restart_averages()

    def write_files(self) -> None:
        for folder in self._folders():
            folder.mkdir(exist_ok=True)
            dataclasses.replace(self._job.folder, path=folder).write_sides(self._sides)
        self._write_hparams()

    def begin(self) -> None:
        self.log(f"# log_file={self._log_path}")
        self._evaluate_fully()
        step = self.trainer.step
        self.log(f"# Start step {step}, lr {self.config.rate_at(step):g}, {time.ctime()}")

    def report_stats(self) -> None:
        scores = [
            f"{metric} {self._job.best_scores.get(f'best_{metric}', 0):.2f}"
            for metric in self._job.config.metric_names
        ]
        self._log_stats("  ", self.trainer.step, ", ".join(scores))

    def after_step(self, step: int) -> None:
        steps_per_eval = 10 * self.config.steps_per_stats
        is_external = step % (self._job.config.steps_per_external_eval or 5 * steps_per_eval) == 0
        if is_external:
            # Before any save of this step, so that the checkpoint holds the early-stopping count.
            self._evaluator.sample(step)
            if self.early_stopping.patience:
                self.judge(self._dev_score(self.early_stopping.metric.name))
            self.save()
        if step % steps_per_eval == 0:
            say(f"# Save eval, global step {step}")
            self.save()
            self._evaluator.sample(step)
            self._evaluator.perplexities(step)
        if is_external:
            self._evaluate_externally()
        if step % self._steps_per_epoch == 0 and step < self.config.num_train_steps:
            say(f"# Finished an epoch, step {step}. Perform external evaluation")
            self._evaluator.sample(step)
            self._evaluate_externally()

    def end(self) -> None:
        self.save()
        self._log_stats("# Final, ", self.trainer.step, self._evaluate_fully())
        say(timed("# Done training!", self._started))
        say("# Start evaluating saved best models.")
        for label in self._job.best_labels():
            self._evaluate_best(label)

    def _evaluate_best(self, label: str) -> None:
        """Evaluates the weights in a folder such as best_bleu or avg_best_bleu."""
        folder = self.folder / label
        saved = checkpoints.list_checkpoints(folder)
        if not saved:
            say(f"# No {label} model: its dev score never rose above 0.")
            return
        tensors = checkpoints.with_averages(self.read_checkpoint(saved[-1]))
        step = int(tensors[STEP_NAME])
        writer = tf.summary.create_file_writer(str(folder / "train_log"))
        with self.trainer.using(tensors, saved[-1]), writer.as_default():
            self._evaluator.sample(step)
            perplexities = self._evaluator.perplexities(step)
            summary = summarize(perplexities, self._evaluator.external(step, folder))
        writer.close()
        kind, _, metric = label.partition("best_")
        title = "Averaged Best" if kind else "Best"
        self._log_stats(f"# {title} {metric}, ", step, summary)

    def _log_stats(self, title: str, step: int, scores: str) -> None:
        self.log(f"{title}{self.stats_text(step)} {scores}, {time.ctime()}")

    def _dev_score(self, metric: str) -> float:
        if metric == PERPLEXITY.name:
            return self._evaluator.perplexity("dev")
        return self._decode_live()["dev"][metric]

    def _evaluate_fully(self) -> str:
        self._evaluator.sample(self.trainer.step)
        return summarize(
            self._evaluator.perplexities(self.trainer.step), self._evaluate_externally()
        )

    def _decode_live(self) -> Scores:
        """Decodes once a step, however many reasons the step has to evaluate."""
        step = self.trainer.step
        if self._decoded_step != step:
            self._decoded = self._evaluator.external(step, self.folder)
            self._decoded_step = step
            self._keep_if_best("best", self._decoded["dev"])
        return self._decoded

    def _evaluate_externally(self) -> Scores:
        scores = self._decode_live()
        step = self.trainer.step
        saved = checkpoints.list_checkpoints(self.folder)[-self.config.num_keep_ckpts :]
        if self._job.config.avg_ckpts and len(saved) == self.config.num_keep_ckpts:
            mean = checkpoints.mean(map(self.read_checkpoint, saved), self._weights)
            prefix = self.folder / "avg_checkpoints" / checkpoints.STEM
            with self.trainer.using(mean, prefix):
                checkpoints.write(prefix, self.state())
                scores = scores | self._evaluator.external(step, self.folder, "avg_")
                self._keep_if_best("avg_best", scores["avg_dev"])
        self._write_hparams()
        return scores

    def _keep_if_best(self, kind: str, dev_scores: dict[str, float]) -> None:
        for metric, score in dev_scores.items():
            label = f"{kind}_{metric}"
            if score > self._job.best_scores.get(label, 0):
                checkpoints.save(
                    self.folder / label, self.trainer.step, self.state(), self.config.num_keep_ckpts
                )
                self._job.best_scores[label] = score

    def _folders(self) -> list[Path]:
        return [self.folder, *(self.folder / label for label in self._job.best_labels())]

    def _write_hparams(self) -> None:
        hparams = self._job.hparams(self._sides, self.trainer.step % self._steps_per_epoch)
        for folder in self._folders():
            write_hparams(folder, hparams)
