"""The exceptions that mirsolve raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class MirsolveError(Exception):
    """Base class. The message states the cause and the remedy; the command line prints it and exits with 2."""


class InputError(MirsolveError, ValueError):
    """The data or an option cannot be used."""


def bad_option(name: str, value: object, expected: str) -> InputError:
    """Names the option as both Python and the command line spell it."""
    return InputError(f"{name} (--{name.replace('_', '-')}) is {value!r}. It must be {expected}.")


@contextmanager
def errors_at(place: object) -> Iterator[None]:
    """Put the place, such as a file's name, before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


class MissingExtraError(MirsolveError, ImportError):
    """An optional part is not installed."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(f'{purpose} is not installed. In the mirsolve folder, run: pip install ".[{extra}]"')
