"""When the tutorial saves and evaluates, what it keeps, and the lines that it logs."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from nmt_nas.training import checkpoints
from nmt_nas.training.session import Session
from nmt_nas.training.trainer import STEP_NAME
from nmt_nas.translation.run import TranslationRun
from nmt_nas.translation.sides import Side
from nmt_nas.tutorial.decoder import say, timed
from nmt_nas.tutorial.evaluator import Evaluator, Scores, summarize
from nmt_nas.tutorial.job import Job, write_hparams


class TutorialSession(Session):
    def __init__(
        self, job: Job, run: TranslationRun, sides: Sequence[Side], evaluator: Evaluator
    ) -> None:
        super().__init__(run.trainer, job.out_dir)
        self._job, self._sides, self._evaluator = job, sides, evaluator
        self._weights, self._steps_per_epoch = run.model.named_weights(), run.steps_per_epoch
        self._started = time.time()
        self._log_path = self.folder / f"log_{int(self._started)}"
        self._decoded: tuple[int, Scores] = (0, {})  # Nothing is decoded at step 0.

    def log(self, line: str) -> None:
        say(line)
        with self._log_path.open("a", encoding="utf-8") as file:
            file.write(f"{line}\n")

    def state(self) -> checkpoints.Tensors:
        return self._job.folder.as_stored(super().state())

    def begin(self) -> None:
        for folder in self._folders():
            folder.mkdir(exist_ok=True)
            dataclasses.replace(self._job.folder, path=folder).write_sides(self._sides)
        self._write_hparams()
        self.log(f"# log_file={self._log_path}")
        self._evaluate_fully()
        step = self.trainer.step
        self.log(f"# Start step {step}, lr {self.config.rate_at(step):g}, {time.ctime()}")

    def report_stats(self) -> None:
        bests = self._job.best_scores
        scores = ", ".join(
            f"{m} {bests.get(f'best_{m}', 0):.2f}" for m in self._job.config.metric_names
        )
        self._log_stats("  ", self.trainer.step, scores)

    def after_step(self, step: int) -> None:
        steps_per_eval = 10 * self.config.steps_per_stats
        is_external = step % (self._job.config.steps_per_external_eval or 5 * steps_per_eval) == 0
        if is_external:
            # Before any save of this step, so that the checkpoint holds the early-stopping count.
            self._evaluator.sample(step)
            self.judge(self._dev_score)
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
            folder, (kind, _, metric) = self.folder / label, label.partition("best_")
            title = f"# {'Averaged ' if kind else ''}Best {metric}, "
            if not (saved := checkpoints.list_checkpoints(folder)):
                say(f"# No {label} model: its dev score never rose above 0.")
                continue
            tensors = self._job.folder.read_checkpoint(saved[-1])
            step, writer = (
                int(tensors[STEP_NAME]),
                tf.summary.create_file_writer(str(folder / "train_log")),
            )
            with self.trainer.using(tensors, saved[-1]), writer.as_default():
                self._evaluator.sample(step)
                summary = summarize(
                    self._evaluator.perplexities(step), self._evaluator.external(step, folder)
                )
            writer.close()
            self._log_stats(title, step, summary)

    def _log_stats(self, title: str, step: int, scores: str) -> None:
        self.log(f"{title}{self.stats_text(step)} {scores}, {time.ctime()}")

    def _dev_score(self, metric: str) -> float:
        if metric == "perplexity":
            return self._evaluator.perplexity("dev")
        return self._decode_live()["dev"][metric]

    def _evaluate_fully(self) -> str:
        self._evaluator.sample(self.trainer.step)
        return summarize(
            self._evaluator.perplexities(self.trainer.step), self._evaluate_externally()
        )

    def _decode_live(self) -> Scores:
        """Once a step, however many reasons the step has to evaluate."""
        step = self.trainer.step
        if self._decoded[0] != step:
            self._decoded = (step, self._evaluator.external(step, self.folder))
            self._keep_if_best("best", self._decoded[1]["dev"])
        return self._decoded[1]

    def _evaluate_externally(self) -> Scores:
        scores, step = self._decode_live(), self.trainer.step
        saved = checkpoints.list_checkpoints(self.folder)[-self.config.num_keep_ckpts :]
        if self._job.config.avg_ckpts and len(saved) == self.config.num_keep_ckpts:
            mean = checkpoints.mean(map(self._job.folder.read_checkpoint, saved), self._weights)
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
