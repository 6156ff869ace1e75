"""A whole layer of plain LSTM cells as one op, which on a GPU is cuDNN's."""

from typing import cast

import tensorflow as tf

# The function behind `tf.keras.layers.LSTM`. That class would want weights of its own.
from keras.src.layers.rnn.lstm import lstm_with_backend_selection

from nmt_nas.kernels.packing import Packing
from nmt_nas.kernels.padded_layouts import PaddedSteps
from nmt_nas.kernels.padding import allows_cudnn
from nmt_nas.layers.cells import Cell, LSTMCell, State


def takes(cell: Cell) -> bool:
    return allows_cudnn() and isinstance(cell, LSTMCell)


def read(cell: Cell, inputs: tf.Tensor, packing: Packing) -> tuple[tf.Tensor, State]:
    """Gives h after every step, [rows, units], and each sentence's last state."""
    input_kernel, weights = cell.read_weights()
    c, h = cell.zero_state(tf.size(packing.lengths))
    _, outputs, h, c, _ = lstm_with_backend_selection(
        inputs=cast(PaddedSteps, packing).by_step(inputs),
        init_h=h,
        init_c=c,
        kernel=_in_cudnns_order(input_kernel),
        recurrent_kernel=_in_cudnns_order(weights["recurrent"].value),
        bias=_in_cudnns_order(weights["bias"]),
        # cuDNN needs padding on the right, and no empty sentence.
        mask=tf.transpose(tf.sequence_mask(packing.lengths, packing.num_steps)),
        time_major=True,
        go_backwards=False,
        sequence_lengths=None,
        zero_output_for_mask=True,
        return_sequences=True,
    )
    return tf.reshape(outputs, [-1, cell.units]), (c, h)


def _in_cudnns_order(gates: tf.Tensor) -> tf.Tensor:
    i, j, f, o = tf.split(gates, 4, axis=-1)
    return tf.concat([i, f, j, o], axis=-1)
