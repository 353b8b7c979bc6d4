"""Calls a separator, and holds it to its interface: a user's model may do anything."""

import time
from collections.abc import Callable

import numpy as np

from rfsep.arrays import Floats, Samples, padded, scrubbed
from rfsep.errors import RfsepError
from rfsep.processes import work_time
from rfsep.separators.base import Place, Separation, Separator
from rfsep.waveforms.noise import measured_llr


def separate_rows(
    separator: Separator, rows: Samples, want_llr: bool, place: Place | None = None
) -> tuple[Samples, Floats]:
    """The results may be longer than `rows`, which are padded to suit the separator.

    With a `place` there is one row. The LLRs are of the points' labels.
    """
    rows = padded(rows, separator.padded_length(rows.shape[1]))
    found = separator.separate_at(rows, place) if place else separator.separate(rows)
    return checked(separator, rows, found, want_llr, place.start if place else 0)


def checked(
    separator: Separator, rows: Samples, found: Separation, want_llr: bool, start: int
) -> tuple[Samples, Floats]:
    """What a separator made of `rows`, which begin at that sample, with LLRs if they are wanted."""
    estimate, llr = found
    name = separator.files[0] if separator.files else type(separator).__name__
    if np.shape(estimate) != rows.shape:
        raise RfsepError(f"{name} returned shape {np.shape(estimate)} for input {rows.shape}")
    estimate = np.asarray(estimate, np.complex64)
    if scrubbed(estimate)[1] or (llr is not None and np.isnan(llr.max(initial=0))):
        raise RfsepError(f"{name} returned NaN or infinity")
    waveform = separator.waveform
    if not (want_llr and waveform):
        return estimate, np.empty((len(rows), 0), np.float32)
    if llr is None:
        llr = measured_llr(waveform, waveform.matched_filter(estimate, start))
    if llr.shape != (
        len(rows),
        waveform.bit_count(start + rows.shape[1]) - waveform.bit_count(start),
    ):
        raise RfsepError(f"{name} returned LLRs of shape {llr.shape} for input {rows.shape}")
    return estimate, np.asarray(llr, np.float32)


def separate_frames(separator: Separator, rows: Samples, want_llr: bool) -> tuple[Samples, Floats]:
    """As `separate_rows`, where the rows' ends matter as much as their middles."""
    if not (separator.extrapolates and separator.context and separator.waveform):
        return separate_rows(separator, rows, want_llr)
    from rfsep.separators.extrapolation import extended  # SciPy is slow to import

    count = separator.context + -separator.context % separator.stride
    estimate, llr = separate_rows(separator, extended(rows, count), want_llr)
    return estimate[:, count:], llr[:, separator.waveform.bit_count(count) :]


def clock_for(separator: Separator) -> Callable[[], float]:
    """A thread's own clock, where it does the work: that leaves out others' turns on its core."""
    return work_time if separator.thread_safe and separator.device == "cpu" else time.perf_counter
