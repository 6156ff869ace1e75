"""Turns off work that TensorFlow 2.15 does for each op, and that no test needs.

Together these save about a quarter of the suite's time. They change no result. Call them before
TensorFlow runs anything.
"""

import functools

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.framework import ops


def run_eager_ops_directly():
    """By default, each eager op is first wrapped in a function of its own and optimised."""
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
