"""What the first price costs in a new process: imports, loading, and compiling or tracing."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from typing import Any

_SCRIPT = """
import pickle, sys
pricer, backend, inputs = pickle.load(sys.stdin.buffer)
if backend:
    import models
    pricer = models.load(pricer, backend)
elif isinstance(pricer, str):
    from models.validation.pricers import load
    pricer = load(pricer).pricer
pricer.price(*inputs)
print("priced", flush=True)
"""


def first_call_seconds(pricer: Any, backend: str | None, inputs: tuple[Any, Any], compiled: bool) -> float:
    """From the start of the interpreter to the price. Models go by name. Unless `compiled`, nothing is cached."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ if compiled else os.environ | {"NUMBA_CACHE_DIR": empty}
        # -P keeps a user's own models.py, in the working folder, from hiding ours.
        command, pipes = [sys.executable, "-P", "-c", _SCRIPT], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started, line = time.perf_counter(), b""
        child: Any
        with subprocess.Popen(command, env=environment, stderr=subprocess.STDOUT, **pipes) as child:  # type: ignore[call-overload]
            try:
                pickle.dump((pricer, backend, inputs), child.stdin)
                child.stdin.close()
                for line in child.stdout:
                    if line.strip() == b"priced":
                        return time.perf_counter() - started
            finally:
                child.kill()
    raise ChildProcessError(f"{pricer} failed in a new process: {line.decode(errors='replace').strip()}")
