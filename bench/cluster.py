"""Connects to a Dask scheduler. We are only its client, and open no port."""

import concurrent.futures
import contextlib
import logging
from collections.abc import Iterator

from models.workers import Workers

_WAIT_SECONDS = 5


@contextlib.contextmanager
def connect(address: str | None) -> Iterator[Workers | None]:
    """None, for this machine, if there is no address."""
    if address is None:
        yield None
        return
    try:
        import distributed
    except ModuleNotFoundError:
        raise ValueError("--scheduler needs Dask, which the dask extra installs") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its failures reach us as exceptions too
    try:
        client = distributed.Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    try:
        try:
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            raise ConnectionError(f"the scheduler at {address} has no workers") from None
        yield Workers(client.get_executor(pure=False), len(client.nthreads()))
    except (concurrent.futures.CancelledError, distributed.KilledWorker, distributed.comm.CommClosedError) as error:
        raise ConnectionError(f"the cluster at {address} lost the job ({type(error).__name__}: {error})") from None
    except ImportError as error:
        raise ConnectionError(f"every worker at {address} needs this release of piterbarg-bench ({error})") from None
    finally:
        with contextlib.suppress(TimeoutError):
            client.close(timeout=1)
