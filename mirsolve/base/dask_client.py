"""The connection to a Dask scheduler."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mirsolve.base.errors import InputError, MissingExtraError

try:
    import distributed
except ImportError as error:
    raise MissingExtraError("Dask, which --scheduler needs,", "dask") from error

CONNECT_SECONDS = 10


@contextmanager
def connect(address: str) -> Iterator[Any]:
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error
    try:
        yield client
    finally:
        # Closing a client that has lost its scheduler logs a traceback, which says no more than our own error.
        log = logging.getLogger("distributed.client")
        disabled, log.disabled = log.disabled, True
        client.close()
        log.disabled = disabled
