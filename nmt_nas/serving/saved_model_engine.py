"""Runs an exported SavedModel, of a translator or of a reader."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.types_pb2 import DataType
from tensorflow.python.saved_model.loader_impl import parse_saved_model

from nmt_nas.errors import InputError
from nmt_nas.exports import Exported
from nmt_nas.serving.servable import SIGNATURE, Column, Instance, Prediction

# An export's checks of its input fail with this, around their own sentence.
_FAILED_CHECK = re.compile(r"assertion failed: \[([^]]*)\]")


class SavedModelEngine:
    def __init__(self, export: Exported, lanes: int) -> None:
        if "tensorflow_text" in export.about["imports"]:
            import tensorflow_text  # noqa: F401  It registers its ops.

        path = str(export.saved_model)
        try:
            signature = parse_saved_model(path).meta_graphs[0].signature_def[SIGNATURE]
            self._loaded = tf.saved_model.load(path)
        except (OSError, IndexError, ValueError, RuntimeError, tf.errors.OpError) as error:
            raise InputError(f"{path} is damaged: {str(error).splitlines()[0]}") from None
        self.inputs = _columns(signature.inputs)
        self.outputs = _columns(signature.outputs)
        self.lanes = lanes

    def predict(self, instances: Sequence[Instance]) -> list[Prediction]:
        texts = {name: tf.constant([one[name] for one in instances]) for name in self.inputs}
        try:
            tensors = self._loaded.signatures[SIGNATURE](**texts)
        except tf.errors.InvalidArgumentError as error:
            if failed := _FAILED_CHECK.search(error.message):
                raise InputError(failed[1]) from None
            raise
        columns = [_as_json(tensors[name]) for name in self.outputs]
        return [dict(zip(self.outputs, row, strict=True)) for row in zip(*columns, strict=True)]


def _columns(tensors: Mapping[str, Any]) -> Mapping[str, Column]:
    return {
        name: Column(DataType.Name(tensors[name].dtype), tensors[name].name)
        for name in sorted(tensors, reverse=True)  # A question comes before its context.
    }


def _as_json(tensor: tf.Tensor) -> list[Any]:
    values = tensor.numpy().tolist()
    return [value.decode() for value in values] if tensor.dtype == tf.string else list(values)
