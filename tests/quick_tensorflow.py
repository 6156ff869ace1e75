"""Ways to spare the tests work that TensorFlow 2.15 does for each op. They change no result."""

import contextlib
import functools
import typing
import warnings

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.framework import ops


@contextlib.contextmanager
def op_by_op():
    """Runs `tf.function`s untraced, which for a few tiny batches is quicker than tracing them."""
    tf.config.run_functions_eagerly(True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="Even though the `tf.config")
            yield
    finally:
        tf.config.run_functions_eagerly(False)


def run_eager_ops_directly():
    """By default, each eager op is first wrapped in a function of its own and optimised.

    Call this before TensorFlow runs anything.
    """
    set_option = pywrap_tfe.TFE_ContextOptionsSetRunEagerOpAsFunction
    pywrap_tfe.TFE_ContextOptionsSetRunEagerOpAsFunction = lambda options, _: set_option(
        options, False
    )


def keep_no_tracebacks():
    """By default, each traced op stores the Python stack, which under pytest is deep."""
    create = ops._create_c_op

    @functools.wraps(create)
    def without_traceback(*arguments, **keywords):
        return create(*arguments[:5], **{**keywords, "extract_traceback": False})

    ops._create_c_op = without_traceback
    tf.debugging.disable_traceback_filtering()


def remember_protocols():
    """TensorFlow often asks whether a value follows a protocol. Python 3.11 reads it anew."""
    typing._get_protocol_attrs = functools.cache(typing._get_protocol_attrs)
