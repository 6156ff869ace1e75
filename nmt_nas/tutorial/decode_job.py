"""The tutorial's decoding run: a whole file, some of its lines, or one worker's share."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.files import write_lines
from nmt_nas.text.lines import pair_lines, read_lines
from nmt_nas.training.devices import Devices
from nmt_nas.translation.inference import Inference
from nmt_nas.tutorial.decoder import LineDecoder, say, say_hparams, timed
from nmt_nas.tutorial.job import Job

_POLL_SECONDS = 1


def decode_file(job: Job) -> None:
    call = job.call
    source = Path(call.inference_input_file)
    output = Path(call.inference_output_file)
    if output.resolve() in (source.resolve(), Path(call.inference_ref_file).resolve()):
        raise InputError("--inference_output_file would overwrite the input or the reference.")
    lines = list(read_lines(source))
    references = []
    if call.inference_ref_file:
        reference_lines = read_lines(Path(call.inference_ref_file))
        pairs = pair_lines(lines, reference_lines, (source, call.inference_ref_file))
        references = [reference for _, reference in pairs]
    if beyond := [number for number in call.line_numbers if number >= len(lines)]:
        raise InputError(f"--inference_list has {beyond[0]}, and {source} has {len(lines)} lines.")

    lanes = Devices.local(job.devices).lanes
    say_hparams(job.hparams(job.folder.sides))
    prefix = Path(call.ckpt) if call.ckpt else None
    decoder = LineDecoder(job, Inference.load(job.folder, job.settings, prefix, lanes))
    output.parent.mkdir(parents=True, exist_ok=True)
    say("# Start decoding")
    if call.line_numbers:
        outputs = _decode_listed(decoder, lines, call.line_numbers, output)
        references = [references[number] for number in call.line_numbers if references]
    elif call.num_workers == 1:
        outputs = decoder.decode_to_file(lines, output, job.config.num_translations_per_input)
    else:
        outputs = _decode_share(job, decoder, lines, output)
    if references and call.jobid == 0:
        for metric, score in decoder.score(outputs[: len(references)], references).items():
            say(f"  {metric}: {score:.1f}")


def _decode_listed(
    decoder: LineDecoder, lines: Sequence[str], numbers: Sequence[int], output: Path
) -> list[str]:
    say(f"  decoding to output {output} , num sents {len(numbers)}.")
    started = time.time()
    translations = []
    for number in numbers:
        translation, image = decoder.decode_one(lines[number])
        if image is not None:
            say(f"  save attention image to {output}{number}.png")
            Path(f"{output}{number}.png").write_bytes(tf.io.encode_png(image).numpy())
        say(translation)
        translations.append(translation)
    write_lines(output, translations)
    say(timed("  done", started))
    return translations


def _decode_share(job: Job, decoder: LineDecoder, lines: Sequence[str], output: Path) -> list[str]:
    """Worker 0 also waits for the others, joins the parts, and returns each input's best line."""
    workers = job.call.num_workers
    worker = job.call.jobid
    size = math.ceil(len(lines) / workers)
    part = Path(f"{output}_{worker}")
    finished = [Path(f"{output}_done_{other}") for other in range(workers)]
    share = lines[worker * size : (worker + 1) * size]
    decoder.decode_to_file(share, part, job.config.num_translations_per_input, worker * size)
    part.replace(finished[worker])
    if worker:
        return []
    for other, path in enumerate(finished):
        if not path.exists():
            say(f"  waiting job {other} to complete.")
        while not path.exists():
            time.sleep(_POLL_SECONDS)
    joined = [line for path in finished for line in read_lines(path)]
    write_lines(output, joined)
    for path in finished:
        path.unlink()
    return joined[:: len(joined) // len(lines)] if lines else []
