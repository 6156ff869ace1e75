"""The errors that a command reports as one message, with no traceback."""


class InputError(ValueError):
    """A bad flag, setting or file. Commands exit with status 2."""


class RunError(RuntimeError):
    """A run that started and could not finish. Commands exit with status 1."""


class DivergedError(RunError):
    """Training overflowed."""

    def __init__(self, step: int, symptom: str) -> None:
        super().__init__(step, symptom)
        self.step = step
        self._symptom = symptom
        self.outlook = ""  # What has been kept of the run.

    def __str__(self) -> str:
        return (
            f"Training diverged at step {self.step}: {self._symptom}. Try a lower --learning_rate "
            f"or --max_gradient_norm, or some --warmup_steps. {self.outlook}"
        ).strip()
