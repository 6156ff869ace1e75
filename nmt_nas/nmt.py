"""`python -m nmt_nas.nmt`: the binary of tensorflow/nmt, with its flags, files and logs."""

import shlex
import sys
from collections.abc import Sequence

from nmt_nas.__main__ import COMMANDS
from nmt_nas.cli.app import Command, exit_status, run_command
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.tutorial.config import GROUPS
from nmt_nas.tutorial.job import Job
from nmt_nas.tutorial.spelling import respell_arguments


def run(given: Given, parser: Parser) -> None:
    job = Job.resolve(given.from_files, given.explicit)
    if not job.call.inference_input_file:
        job.config.require("train_prefix", "dev_prefix")
    print(f"# Job id {job.call.jobid}")

    import tensorflow as tf

    from nmt_nas.tutorial.decode_job import decode_file
    from nmt_nas.tutorial.train_job import train

    if job.config.log_device_placement:
        tf.debugging.set_log_device_placement(True)
    (decode_file if job.call.inference_input_file else train)(job)


COMMAND = Command(
    "nmt_nas.nmt", "Train or decode as tensorflow/nmt does.", run, GROUPS[:4], GROUPS[4:]
)


def main(arguments: Sequence[str] | None = None) -> int:
    given = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    return exit_status(
        lambda: run_command("python -m", COMMAND, respell_arguments(given), COMMANDS),
        shlex.join(["python", "-m", "nmt_nas.nmt", *given]),
    )


if __name__ == "__main__":
    sys.exit(main())
