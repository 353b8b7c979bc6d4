"""The error that users are meant to read, and the checks that raise it."""

from collections.abc import Collection


class RfsepError(ValueError):
    """A fault in an option, a file or a model. The message is one line: cause, then remedy."""


def check_range(name: str, value: float, low: float, high: float) -> None:
    """Refuse a value outside [low, high], and NaN."""
    if not low <= value <= high:
        raise RfsepError(f"{name} must be from {low:,} to {high:,}, not {value}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise RfsepError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
