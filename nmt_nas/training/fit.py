"""The one way to train. `train`, children, `compare` and the tutorial's binary all call `fit`."""

import contextlib
import re
from collections.abc import Iterator

import tensorflow as tf

from nmt_nas.errors import DivergedError, RunError
from nmt_nas.training.run import Run
from nmt_nas.training.session import Session


def fit(run: Run, until_step: int = 0, session: Session | None = None) -> None:
    """Takes `run` from where it is up to `until_step` or, by default, to its last step.

    A run that pauses and goes on ends with the weights of an unbroken one.

    Args:
      run: what to train.
      until_step: where to pause. The schedule is always that of the whole run.
      session: keeps the run in a folder. Then the run first takes up the folder's newest
        checkpoint, and a pause leaves one. Without a session it lives in memory, and is silent.
    """
    trainer = run.trainer
    devices = trainer.devices
    # With several machines, each reads the folder, and only the chief writes to it.
    keeper = session if devices.is_chief else None

    with contextlib.ExitStack() as stack:
        if keeper:
            stack.enter_context(keeper.holding_folder())
            stack.enter_context(_explaining_failures(keeper))
        if session:
            session.load()
        if keeper:
            stack.enter_context(keeper.recording(until_step))

        has_stopped = session is not None and session.should_stop
        if not has_stopped:
            for report in trainer.run(run.batches_from, until_step):
                if keeper:
                    keeper.record(report)
                has_stopped = bool(devices.from_chief(keeper is not None and keeper.should_stop))
                if has_stopped:
                    break

        if keeper and (has_stopped or trainer.step >= trainer.config.num_train_steps):
            keeper.finish()
        elif keeper:
            keeper.pause()
    devices.from_chief(False)  # A machine that left before the chief would abort it.


@contextlib.contextmanager
def _explaining_failures(session: Session) -> Iterator[None]:
    try:
        yield
    # The second is TensorFlow's name for a file past the size that is allowed.
    except (tf.errors.ResourceExhaustedError, tf.errors.OutOfRangeError) as error:
        without_op_names = re.sub(r"{{.*?}} *", "", error.message.splitlines()[0])
        raise RunError(
            f"Out of disk space or memory: {without_op_names}\n"
            f"Make room or use smaller batches. {session.what_is_kept()}"
        ) from None
    except DivergedError as error:
        error.outlook = session.what_is_kept()
        raise
