"""`python -m nmt_nas.nmt`, on the original's checkpoints. Quirks are numbered as in the docs."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

from nmt_nas.training import checkpoints
from tests.paths import CASES, snapshot

CORPUS = CASES / "corpus"
SOURCES = (CORPUS / "dev.src").read_text().splitlines()


def expected(name):
    return json.loads((CASES / name / "expected.json").read_text())


@pytest.fixture
def decode(nmt, tmp_path):
    """Gives what was printed, and the output file's lines."""

    def run(folder, *flags, source=CORPUS / "dev.src", status=0):
        output = tmp_path / "output"
        files = [f"--inference_input_file={source}", f"--inference_output_file={output}"]
        printed = nmt(f"--out_dir={folder}", *files, *flags, status=status)
        return printed, output.read_text().split("\n")[:-1] if output.exists() else None

    return run


@pytest.fixture
def copy_of(tmp_path):
    """A case beside its corpus, with some of its hparams changed."""

    def copy(name, **hparams):
        shutil.copytree(CORPUS, tmp_path / "corpus", dirs_exist_ok=True)
        folder = shutil.copytree(CASES / name, tmp_path / name)
        saved = json.loads((folder / "hparams").read_text())
        (folder / "hparams").write_text(json.dumps(saved | hparams))
        return folder

    return copy


@pytest.mark.parametrize("name", sorted(path.parent.name for path in CASES.glob("*/hparams")))
def test_every_case_gives_the_originals_lines(decode, name, request):
    modes = expected(name)["decodes"]
    if name not in ("gnmt_v2", "language_model"):  # Tracing them all takes minutes.
        request.getfixturevalue("untraced")
        modes = {"greedy": modes["greedy"]}  # `test_reference_cases.py` has the others' lines.
    before, hparams = snapshot(CASES / name), json.loads((CASES / name / "hparams").read_text())
    source, reference = (CORPUS / f"dev.{hparams[side]}" for side in ("src", "tgt"))
    for mode in modes.values():
        flags = [f"--{flag}={value}" for flag, value in mode["settings"].items()]
        printed, lines = decode(
            CASES / name, *flags, f"--inference_ref_file={reference}", source=source
        )
        assert lines == mode["lines"]
        if "dev_bleu" in mode:
            assert printed.out.endswith(f"\n  bleu: {mode['dev_bleu']:.1f}\n")
    assert snapshot(CASES / name) == before


@pytest.mark.usefixtures("untraced")
class TestUntraced:
    def test_a_bare_checkpoint_with_an_hparams_file(self, decode, tmp_path):
        for path in (CASES / "gru").glob("translate.*"):
            shutil.copy(path, tmp_path)
        stock = {
            "unit_type": "gru",
            "encoder_type": "bi",
            "attention": "scaled_luong",
            "num_units": 512,
        }
        (tmp_path / "stock.json").write_bytes(json.dumps(stock).encode("utf-8-sig") + b"\r\n")
        printed, lines = decode(
            tmp_path / "new",
            *("--ckpt", tmp_path / "translate.ckpt-500", "--hparams", tmp_path / "stock.json"),
            *("--src=src", "--tgt=tgt", f"--vocab_prefix={CORPUS / 'vocab'}", "--num_units=8"),
        )
        assert lines == expected("gru")["decodes"]["greedy"]["lines"]
        assert "warning: The flags set num_units to 8, and override 512" in printed.err

    def test_translate_opens_the_originals_folder(self, cli):
        printed = cli(
            "translate",
            f"--model_dir={CASES / 'partitioned'}",
            f"--input_file={CORPUS / 'dev.src'}",
        )
        assert printed.out.splitlines() == expected("partitioned")["decodes"]["greedy"]["lines"]

    def test_shards_join_into_the_whole(self, decode, tmp_path):
        for job in (2, 1, 0):
            _, lines = decode(CASES / "iwslt15", "--num_workers=3", f"--jobid={job}")
            assert (tmp_path / f"output_done_{job}").exists() == (job > 0)
        assert lines == expected("iwslt15")["decodes"]["greedy"]["lines"]
        assert [path.name for path in tmp_path.iterdir()] == ["output"]

    def test_quirk_1_saved_decoding_settings_hold(self, decode, copy_of):
        mode = expected("wmt16")["decodes"]["beam_lp1"]
        folder = copy_of("wmt16", **mode["settings"])
        before = snapshot(folder)
        assert decode(folder)[1] == mode["lines"]
        assert snapshot(folder) == before

    def test_quirk_2_beam_width_alone_stays_greedy_with_one_warning(self, decode):
        printed, lines = decode(CASES / "iwslt15", "--beam_width=10")
        assert lines == expected("iwslt15")["decodes"]["greedy"]["lines"]
        assert printed.err.count("warning: beam_width=10 has no effect") == 1

    def test_quirk_6_an_empty_line_gives_an_empty_line(self, decode, tmp_path):
        (tmp_path / "in").write_text(f"{SOURCES[0]}\n\n{SOURCES[1]}\n")
        first, second = expected("iwslt15")["decodes"]["greedy"]["lines"][:2]
        assert decode(CASES / "iwslt15", source=tmp_path / "in")[1] == [first, "", second]

    def test_quirk_7_inference_list_gives_text_and_images(self, decode, tmp_path):
        case = expected("iwslt15")
        number = case["alignment"]["dev_line"]
        _, lines = decode(CASES / "iwslt15", f"--inference_list=9,{number}")
        assert lines == [case["decodes"]["greedy"]["lines"][line] for line in (9, number)]
        image = tf.io.decode_png((tmp_path / f"output{number}.png").read_bytes())
        weights = np.load(CASES / "iwslt15" / "expected.npz")["alignment"].T
        np.testing.assert_allclose(image[..., 0], 255 * weights / weights.max(), atol=1.01)
        assert "has 12, and" in decode(CASES / "iwslt15", "--inference_list=12", status=2)[0].err

    def test_quirk_8_sampling_gives_several_translations(self, decode):
        flags = [
            "--infer_mode=sample",
            "--sampling_temperature=2",
            "--num_translations_per_input=2",
        ]
        _, lines = decode(CASES / "iwslt15", *flags)
        assert len(lines) == 24
        assert lines[0::2] != lines[1::2]

    def test_quirk_10_special_tokens_in_another_order(self, decode, copy_of, tmp_path):
        folder, path = copy_of("iwslt15"), tmp_path / "corpus" / "vocab.tgt"
        tokens = path.read_text().split()
        path.write_text("\n".join([*tokens[2::-1], *tokens[3:]]))
        assert decode(folder)[1] == expected("iwslt15")["decodes"]["greedy"]["lines"]

    def test_quirk_12_empty_output_scores_zero(self, decode, tmp_path):
        (tmp_path / "in").write_text("\n")
        (tmp_path / "ref").write_text("a b\n")
        printed, _ = decode(
            CASES / "iwslt15", f"--inference_ref_file={tmp_path / 'ref'}", source=tmp_path / "in"
        )
        assert printed.out.endswith("  bleu: 0.0\n")

    def test_quirk_16_a_missing_variable_is_named(self, decode, copy_of):
        prefix = copy_of("iwslt15") / "translate.ckpt-500"
        tensors = checkpoints.read(prefix)
        del tensors["dynamic_seq2seq/decoder/memory_layer/kernel"]
        checkpoints.write(prefix, tensors)
        assert (
            "lacks dynamic_seq2seq/decoder/memory_layer/kernel"
            in decode(prefix.parent, status=2)[0].err
        )

    def test_quirk_17_a_flag_replaces_the_saved_vocabulary_path(self, decode, copy_of, tmp_path):
        gone = tmp_path / "gone"
        folder = copy_of(
            "iwslt15", vocab_prefix=str(gone / "vocab"), out_dir=str(gone), best_bleu_dir=str(gone)
        )
        assert "Set --vocab_prefix" in decode(folder, status=2)[0].err
        _, lines = decode(
            "", f"--ckpt={folder}/translate.ckpt-500", f"--vocab_prefix={CORPUS / 'vocab'}"
        )
        assert lines == expected("iwslt15")["decodes"]["greedy"]["lines"]
        assert not gone.exists()

    def test_a_version_that_is_no_number_is_explained(self, decode, copy_of):
        folder = copy_of("iwslt15", format_version="1")
        assert "must be a whole number" in decode(folder, status=2)[0].err

    def test_quirk_18_lines_stay_in_step(self, decode, tmp_path):
        (tmp_path / "in").write_text("a\u2028b\x85c\n")
        assert len(decode(CASES / "iwslt15", source=tmp_path / "in")[1]) == 1
        reference = f"--inference_ref_file={CORPUS / 'dev.tgt'}"
        assert (
            "has 1 lines and"
            in decode(CASES / "iwslt15", reference, source=tmp_path / "in", status=2)[0].err
        )
        beam = [reference, "--infer_mode=beam_search", "--beam_width=3"]
        best, three = (
            decode(CASES / "iwslt15", *beam, f"--num_translations_per_input={n}") for n in (1, 3)
        )
        assert three[1][::3] == best[1]
        assert three[0].out.splitlines()[-1] == best[0].out.splitlines()[-1]

    def test_quirk_20_a_word_without_a_vector_is_named(self, decode, copy_of, tmp_path):
        folder, path = copy_of("pretrained_embed"), tmp_path / "corpus" / "embed.tgt"
        word = (CORPUS / "vocab.tgt").read_text().split()[5]
        path.write_text(path.read_text().replace(f"{word} ", "other "))
        assert f"such as {word!r}" in decode(folder, status=2)[0].err
