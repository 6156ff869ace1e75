"""The JSON of TensorFlow Serving's REST API (tensorflow.org/tfx/serving/api_rest).

A request to `:predict` comes in rows, under "instances", or in columns, under "inputs", and is
answered in the same form. Every input of our exports is a vector of strings.
"""

import base64
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from nmt_nas.errors import InputError
from nmt_nas.serving.servable import SIGNATURE, Column, Instance, Prediction, Servable

Json = dict[str, Any]


class PredictRequest(NamedTuple):
    instances: list[Instance]
    is_in_rows: bool

    def answer(self, predictions: Sequence[Prediction]) -> Json:
        if self.is_in_rows:
            return {"predictions": predictions}
        return {"outputs": {name: [one[name] for one in predictions] for name in predictions[0]}}


def read_request(body: bytes, names: Collection[str]) -> PredictRequest:
    """`names` are the model's inputs. Raises `InputError` for anything else than a good request."""
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request is not JSON: {error}") from None
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise InputError('A request is an object with "instances" or "inputs", and not both.')
    if request.get("signature_name", "") not in ("", SIGNATURE):
        raise InputError(f'The only "signature_name" is "{SIGNATURE}".')

    is_in_rows = "instances" in request
    if is_in_rows:
        rows = [_by_name(row, names) for row in _listed(request["instances"], "instances")]
    else:
        rows = _rows_of(_by_name(request["inputs"], names))
    instances = [{name: _text(value, name) for name, value in row.items()} for row in rows]
    return PredictRequest(list(instances), is_in_rows)


def status(version: int) -> Json:
    healthy = {"error_code": "OK", "error_message": ""}
    entry = {"version": str(version), "state": "AVAILABLE", "status": healthy}
    return {"model_version_status": [entry]}


def metadata(servable: Servable, model_name: str, version: int) -> Json:
    signature = {
        "inputs": _tensor_infos(servable.inputs),
        "outputs": _tensor_infos(servable.outputs),
        "method_name": "tensorflow/serving/predict",
    }
    return {
        "model_spec": {"name": model_name, "signature_name": "", "version": str(version)},
        "metadata": {"signature_def": {"signature_def": {SIGNATURE: signature}}},
    }


def _tensor_infos(columns: Mapping[str, Column]) -> Json:
    shape = {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}
    return {
        name: {"dtype": column.dtype, "tensor_shape": shape, "name": column.tensor_name}
        for name, column in columns.items()
    }


def _by_name(value: Any, names: Collection[str]) -> Json:
    """A model's only input may go without its name."""
    if not isinstance(value, dict) or _is_encoded(value):
        value = dict.fromkeys(names, value) if len(names) == 1 else {}
    if value.keys() != set(names):
        raise InputError(f"The model's inputs are: {', '.join(names)}. Give those, and no other.")
    return dict(value)


def _rows_of(columns: Json) -> list[Json]:
    lists = [_listed(values, name) for name, values in columns.items()]
    if len(set(map(len, lists))) > 1:
        raise InputError(f"The lists of {' and '.join(columns)} must be equally long.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _listed(values: Any, name: str) -> list[Any]:
    if not isinstance(values, list) or not values:
        raise InputError(f'"{name}" must be a list that is not empty.')
    return values


def _is_encoded(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"b64"}


def _text(value: Any, name: str) -> str:
    try:
        if _is_encoded(value):
            value = base64.b64decode(value["b64"], validate=True).decode()
        if isinstance(value, str):
            value.encode()  # JSON can spell half of a surrogate pair, which is no text.
            return value
    except (ValueError, TypeError):
        pass
    raise InputError(f'Each "{name}" must be a string of Unicode, or its UTF-8 as {{"b64": ...}}.')
