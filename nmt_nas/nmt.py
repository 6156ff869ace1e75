"""`python -m nmt_nas.nmt`: the binary of tensorflow/nmt, with its flags, files and logs."""

import shlex
import sys
from collections.abc import Sequence

from nmt_nas.api import NMT_NAS
from nmt_nas.cli.app import Command, exit_status
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.parser import Parser
from nmt_nas.settings import Values
from nmt_nas.tutorial.config import GROUPS
from nmt_nas.tutorial.job import Job
from nmt_nas.tutorial.spelling import respell_arguments

# Its flag files may also hold those of `nmt-nas`, whose presets it shares.
PARSER = Parser(lambda: FlagGroups(GROUPS[:4], GROUPS[4:]), NMT_NAS.all_groups, NMT_NAS.presets)


def run(keywords: Values) -> None:
    given = PARSER.read(keywords)
    job = Job.resolve(given.from_files, given.explicit)
    if not job.call.inference_input_file:
        job.config.require("train_prefix", "dev_prefix")
    print(f"# Job id {job.call.jobid}")

    import tensorflow as tf

    from nmt_nas.tutorial.decode_job import decode_file
    from nmt_nas.tutorial.train_job import train

    if job.config.log_device_placement:
        tf.debugging.set_log_device_placement(True)
    if job.call.inference_input_file:
        decode_file(job)
    else:
        train(job)


COMMAND = Command("nmt_nas.nmt", "Train or decode as tensorflow/nmt does.", PARSER, run)


def main(arguments: Sequence[str] | None = None) -> int:
    given = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    return exit_status(
        lambda: COMMAND.main("python -m", respell_arguments(given)),
        shlex.join(["python", "-m", "nmt_nas.nmt", *given]),
    )


if __name__ == "__main__":
    sys.exit(main())
