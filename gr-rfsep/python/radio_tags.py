"""The values of a radio's tags, in whichever type its driver gives them."""

import math
from typing import Any

import pmt


def hertz(tag: Any) -> float | None:
    """Of an rx_rate or rx_freq tag; None if it holds no usable number."""
    value = _number(tag.value)
    return None if value is None or (str(tag.key) == "rx_rate" and value <= 0) else float(value)


def seconds(tag: Any) -> tuple[int, float] | None:
    """Of an rx_time tag, as whole seconds and their fraction."""
    value = tag.value
    if pmt.is_tuple(value) and pmt.length(value) == 2:
        whole, fraction = (_number(pmt.tuple_ref(value, index)) for index in (0, 1))
    elif pmt.is_pair(value):
        whole, fraction = _number(pmt.car(value)), _number(pmt.cdr(value))
    else:
        whole, fraction = _number(value), 0.0
    return None if whole is None or fraction is None else (int(whole), whole % 1 + fraction)


def _number(value: Any) -> float | None:
    if pmt.is_integer(value) or pmt.is_uint64(value) or pmt.is_real(value):
        number: float = pmt.to_python(value)
        return number if math.isfinite(number) else None
    return None
