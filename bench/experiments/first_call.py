"""What the first price costs in a new process: imports, loading, and compiling or tracing."""

import os
import subprocess
import sys
import tempfile
import time

_SCRIPT = """
import sys
from pricing import ClosedForm, European, Market, MonteCarlo
kind, name = sys.argv[1:]
if kind == "closed-form":
    pricer = ClosedForm()
elif kind == "monte-carlo":
    pricer = MonteCarlo(paths=int(name))
elif kind == "object":
    from bench.pricers import load
    pricer = load(name).pricer
else:
    import models
    pricer = models.load(name, backend=kind)
trade = European(strike=[53_396.0], expiry=345 / 365, kind="call", csa="zero")
pricer.price(trade, Market(spot=51_564.09, vol=0.185, repo=0.07, collateral=0.055, funding=0.085))
print("priced", flush=True)
"""


def first_call_seconds(kind: str, name: str, compiled: bool) -> float:
    """From the start of the interpreter to the price. Without `compiled`, Numba's cache is empty."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ if compiled else os.environ | {"NUMBA_CACHE_DIR": empty}
        # -P keeps a user's own models.py, in the working folder, from hiding ours.
        command = [sys.executable, "-P", "-c", _SCRIPT, kind, name]
        started = time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
            assert child.stdout
            line = b""
            for line in child.stdout:
                if line.strip() == b"priced":
                    child.kill()
                    return time.perf_counter() - started
    raise ChildProcessError(f"{name or kind} failed in a new process: {line.decode(errors='replace').strip()}")
