"""The server, on loopback. The expected JSON follows TensorFlow Serving's documentation."""

import asyncio
import base64
import contextlib
import gzip
import http.client
import json
import signal
import socket
import subprocess
import sys
import threading
import urllib.parse
from pathlib import Path

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas import api
from nmt_nas.api.serving import load_engine
from nmt_nas.errors import InputError
from nmt_nas.exports import Exported
from nmt_nas.seq2seq.translator import Translator
from nmt_nas.serving import protocol
from nmt_nas.serving.config import ServeConfig
from nmt_nas.serving.servable import Column
from nmt_nas.serving.server import listening
from nmt_nas.training.config import DeviceConfig
from tests.paths import CASES, ROOT
from tests.quick_tensorflow import op_by_op
from transga import api as transga

PREDICT = "/v1/models/default:predict"
EXPORT = Exported(Path("7"), {"text": "Takes <b>raw</b> text."})
LINES = [*(CASES / "corpus" / "dev.src").read_text().splitlines(), " "]


class Shouter:
    """Stands for a model. While `may_go` is clear, it holds its batch."""

    inputs = {"text": Column("DT_STRING", "in:0")}
    outputs = {"loud": Column("DT_STRING", "out:0"), "size": Column("DT_INT32", "out:1")}
    lanes = 1

    def __init__(self):
        self.batches = []
        self.may_go = threading.Event()
        self.may_go.set()

    def predict(self, instances):
        texts = [instance["text"] for instance in instances]
        self.batches.append(texts)
        assert self.may_go.wait(60)
        if "too long" in texts:
            raise InputError("A text has too many tokens.")
        if "crash" in texts:
            raise ZeroDivisionError("a secret path")
        return [{"loud": text.upper(), "size": len(text)} for text in texts]


@contextlib.asynccontextmanager
async def client_of(model, **flags):
    config = ServeConfig(port=0, **flags)
    async with listening(config, EXPORT, model) as url, aiohttp.ClientSession(url) as session:
        assert url.startswith("http://127.0.0.1:")

        async def ask(body=None, path=PREDICT, **options):
            data = json.dumps(body).encode() if isinstance(body, dict | list) else body
            method = "GET" if body is None else "POST"
            async with session.request(method, path, data=data, **options) as response:
                return response.status, await (response.text() if path == "/" else response.json())

        yield ask


def asked(*arguments, flags=None, **options):
    async def once():
        async with client_of(Shouter(), **flags or {}) as ask:
            return await ask(*arguments, **options)

    return asyncio.run(once())


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.002)


ROWS = {"predictions": [{"loud": "Ä", "size": 1}, {"loud": "BC", "size": 2}]}
COLUMNS = {"outputs": {"loud": ["Ä", "BC"], "size": [1, 2]}}
ENCODED = {"b64": base64.b64encode("ä".encode()).decode()}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"instances": ["ä", "bc"]}, ROWS),
        ({"instances": [{"text": "ä"}, {"text": "bc"}], "signature_name": "serving_default"}, ROWS),
        ({"instances": [ENCODED, "bc"]}, ROWS),
        ('\ufeff {"instances": ["ä", "bc"]}\r\n'.encode(), ROWS),
        ({"inputs": ["ä", "bc"]}, COLUMNS),
        ({"inputs": {"text": [ENCODED, "bc"]}}, COLUMNS),
    ],
)
def test_rows_and_columns(body, expected):
    assert asked(body) == (200, expected)


def test_a_version_in_the_url_and_a_compressed_body():
    body = gzip.compress(json.dumps({"inputs": ["ä", "bc"]}).encode())
    path = "/v1/models/default/versions/7:predict"
    assert asked(body, path, headers={"Content-Encoding": "gzip"}) == (200, COLUMNS)


def test_status_and_metadata():
    healthy = {"error_code": "OK", "error_message": ""}
    status = {"model_version_status": [{"version": "7", "state": "AVAILABLE", "status": healthy}]}
    assert asked(path="/v1/models/default") == (200, status)
    _, metadata = asked(path="/v1/models/de-en/versions/7/metadata", flags={"model_name": "de-en"})
    assert metadata["model_spec"] == {"name": "de-en", "signature_name": "", "version": "7"}
    signature = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]
    shape = {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}
    text = {"dtype": "DT_STRING", "tensor_shape": shape, "name": "in:0"}
    assert signature["inputs"] == {"text": text}
    assert signature["method_name"] == "tensorflow/serving/predict"


GOOD = {"instances": ["a"]}
ZIPPED = {"headers": {"Content-Encoding": "gzip"}}
REFUSALS = {
    "cut off": (b'{"instances": ["a"', {}, 400, "not JSON"),
    "nested": (b"[" * 4000, {}, 400, "not JSON"),
    "a list": (["a"], {}, 400, "an object"),
    "both": ({**GOOD, "inputs": ["a"]}, {}, 400, "not both"),
    "empty": ({"instances": []}, {}, 400, "not empty"),
    "a number": ({"instances": [1]}, {}, 400, "string"),
    "half a pair": ({"instances": ["\ud800"]}, {}, 400, "string"),
    "bad base64": ({"instances": [{"b64": "?"}]}, {}, 400, "b64"),
    "another name": ({"inputs": {"line": ["a"]}}, {}, 400, "inputs are: text"),
    "a signature": ({**GOOD, "signature_name": "x"}, {}, 400, "serving_default"),
    "too many": ({"instances": ["a"] * 11}, {}, 400, "at most 10"),
    "too large": ({"instances": ["a" * 5000]}, {}, 413, "5000"),
    "too large unzipped": (gzip.compress(b" " * 99_000), ZIPPED, 413, "5000"),
    "not zipped": (b"plain text, and no archive", ZIPPED, 400, "compressed"),
    "a model": (GOOD, {"path": "/v1/models/other:predict"}, 404, "Latest(other)"),
    "a version": (None, {"path": "/v1/models/default/versions/6"}, 404, "Specific(default, 6)"),
    "a verb": (GOOD, {"path": "/v1/models/default:regress"}, 404, "Not Found"),
    "a method": (None, {}, 405, "Not Allowed"),
    "a crash": ({"instances": ["crash"]}, {}, 500, "server's log"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_bad_request_gets_a_json_error(case):
    body, options, status, words = REFUSALS[case]
    found = asked(body, flags={"max_request_bytes": 5000, "max_waiting": 10}, **options)
    assert (found[0], list(found[1])) == (status, ["error"])
    assert words in found[1]["error"]


KEYS = st.sampled_from(["instances", "inputs", "question", "context", "b64", "signature_name"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
)


@given(st.dictionaries(KEYS, JSON, max_size=2), st.sampled_from([1, 2]))
def test_any_json_is_read_or_refused(request, count):
    names = ["question", "context"][:count]
    with contextlib.suppress(InputError):
        instances = protocol.read_request(json.dumps(request).encode(), names).instances
        assert instances and all(set(map(type, one.values())) == {str} for one in instances)


def test_two_inputs_must_pair_up():
    def read(request):
        return protocol.read_request(json.dumps(request).encode(), ["question", "context"])

    rows = [{"question": "a", "context": "b"}, {"question": "c", "context": "d"}]
    assert read({"inputs": {"context": ["b", "d"], "question": ["a", "c"]}}).instances == rows
    assert read({"instances": rows}).instances == rows
    with pytest.raises(InputError, match="equally long"):
        read({"inputs": {"context": ["b"], "question": ["a", "c"]}})


def test_concurrent_requests_share_batches_and_not_faults():
    model = Shouter()
    texts = ["a", "too long", "bb", "crash", "ccc"]

    async def run():
        async with client_of(model, max_waiting=len(texts)) as ask:
            model.may_go.clear()
            first = asyncio.create_task(ask(GOOD))
            await until(lambda: model.batches)
            # The queue has room for all but one of these, whichever comes last.
            others = [asyncio.create_task(ask({"instances": [text]})) for text in [*texts, "dddd"]]
            await until(lambda: any(task.done() for task in others))
            model.may_go.set()
            await first
            return dict(zip([*texts, "dddd"], await asyncio.gather(*others), strict=True))

    answers = asyncio.run(run())
    (refused,) = (text for text, (status, _) in answers.items() if status == 503)
    del answers[refused]
    assert sorted(model.batches[1]) == sorted(answers)
    for text, (status, answer) in answers.items():
        assert status == {"too long": 400, "crash": 500}.get(text, 200)
        assert status != 200 or answer["predictions"][0]["loud"] == text.upper()


def test_long_texts_get_smaller_batches_and_keep_their_places():
    model = Shouter()
    texts = ["a", "b" * 900, "c", "d" * 400, "e", "f", "g", "h"]

    async def run():
        async with client_of(model, max_batch_size=4) as ask:
            return await ask({"inputs": texts})

    assert asyncio.run(run())[1]["outputs"]["loud"] == [text.upper() for text in texts]
    assert list(map(len, model.batches)) == [1, 2, 4, 1]


def test_closing_finishes_what_has_begun():
    model = Shouter()

    async def run():
        async with aiohttp.ClientSession() as session:
            async with listening(ServeConfig(port=0), EXPORT, model) as url:
                model.may_go.clear()
                begun = asyncio.ensure_future(session.post(url + PREDICT, json=GOOD))
                await until(lambda: model.batches)
                asyncio.get_running_loop().call_later(0.05, model.may_go.set)
            with pytest.raises(aiohttp.ClientConnectionError):
                await session.post(url + PREDICT, json=GOOD)
            return await (await begun).json()

    assert asyncio.run(run()) == {"predictions": [{"loud": "A", "size": 1}]}


def test_the_front_page_has_a_box_and_keeps_text_as_text():
    status, page = asked(path="/")
    assert status == 200 and '<textarea name="text"' in page
    assert "&lt;b&gt;raw" in page and "<b>" not in page


def test_bad_flags(cli, tmp_path):
    assert "not an export" in cli("serve", f"--export_dir={tmp_path}", status=2).err
    assert "--model_name" in cli("serve", "--export_dir=x", "--model_name=a/b", status=2).err
    assert "--host is empty" in cli("serve", "--export_dir=x", "--host=", status=2).err

    async def listen(port):
        async with listening(ServeConfig(port=port), EXPORT, Shouter()):
            pass

    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="listen"):
        asyncio.run(listen(taken.getsockname()[1]))


def test_a_saved_model_gives_translates_lines(tmp_path):
    model = ROOT / "tests/stored/block_model"
    export = api.export(model_dir=model, export_dir=tmp_path, infer_mode="greedy")
    engine = load_engine(Exported.open(tmp_path), DeviceConfig())
    with op_by_op():
        expected = Translator(model, infer_mode="greedy").translate(LINES)
    predictions = engine.predict([{"text": line} for line in LINES])
    assert [one["translation"] for one in predictions] == expected
    assert engine.inputs == {"text": Column("DT_STRING", "serving_default_text:0")}
    assert engine.outputs["score"].dtype == "DT_FLOAT"
    with pytest.raises(InputError, match="^A text has too many tokens.$"):
        engine.predict([{"text": "a " * 100_000}])

    (export.saved_model / "saved_model.pb").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        load_engine(export, DeviceConfig())


def test_the_command_serves_until_sigterm(tiny_data, tmp_path, untraced):
    model = tmp_path / "model"
    tiny = {"genome": "E0:2:8,D0:2:2:8", "num_units": 8, "num_train_steps": 1, "batch_tokens": 50}
    decoding = {"infer_mode": "greedy", "tgt_max_len_infer": 3}
    transga.train(data_dir=tiny_data.path, out_dir=model, **tiny, **decoding)
    transga.export(model_dir=model, export_dir=tmp_path, format="ctranslate2")
    command = [sys.executable, "-m", "transga", "serve", f"--export_dir={tmp_path}", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            url = urllib.parse.urlsplit(server.stdout.readline().decode())
            assert url.hostname == "127.0.0.1"
            connection = http.client.HTTPConnection(url.netloc, timeout=60)
            connection.request("POST", url.path, json.dumps({"inputs": LINES}))
            outputs = json.load(connection.getresponse())["outputs"]
        finally:
            server.send_signal(signal.SIGTERM)
        assert b"Traceback" not in server.communicate(timeout=60)[1]
    assert server.returncode == 0
    assert outputs["translation"] == Translator(model).translate(LINES)
    assert len(set(outputs["translation"])) > 2
