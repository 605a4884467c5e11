"""The only code that imports TensorFlow. It sees matrices, never trades."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@contextlib.contextmanager
def _native_log_silenced() -> Iterator[None]:
    """TensorFlow's libraries write to descriptor 2 as they load, before any log setting applies."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as sink:
            os.dup2(sink.fileno(), 2)
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


# Keras settles its backend as it loads, and the variable outranks keras.json. The caller gets its own value back.
with _native_log_silenced(), mock.patch.dict(os.environ, KERAS_BACKEND="tensorflow"):
    import keras  # noqa: F401
    import tensorflow as tf

    tf.config.list_physical_devices()
tf.get_logger().setLevel("ERROR")  # it takes one trace for each width to be a mistake


@functools.cache
def use_one_core() -> None:
    """For training workers: these networks gain nothing from a second thread, and one thread repeats exactly."""
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
