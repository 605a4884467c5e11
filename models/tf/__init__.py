"""The only code that imports TensorFlow. It sees matrices, never trades."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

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


with _native_log_silenced():
    import tensorflow as tf

    tf.config.list_physical_devices()
tf.get_logger().setLevel("ERROR")  # it takes one trace for each width to be a mistake


@functools.cache
def use_one_core() -> None:
    """For training workers: these networks gain nothing from a second thread, and one thread repeats exactly."""
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
