"""How the receiver cuts a stream into windows for a given separator."""

import math
from dataclasses import dataclass

from rfsep.errors import RfsepError
from rfsep.receiver.sync import INTERPOLATOR, MAX_CLOCK_ERROR
from rfsep.separators.base import Separator
from rfsep.waveforms import FRAME, Waveform
from rfsep.waveforms.ofdm import Ofdm

OVERLAP_SYMBOLS = 16  # to each side at least, by which two windows' locks are matched
SEARCH_SYMBOLS = 1024  # before a window, so that a burst across its start is searched whole


def can_receive(waveform: Waveform) -> bool:
    if isinstance(waveform, Ofdm):
        return waveform.prefix > 0 and waveform.carriers < waveform.fft_size
    return True


def receivable(waveform: Waveform | None) -> Waveform:
    if waveform is None:
        raise RfsepError(
            "the receiver needs a known waveform; for a recorded SOI, use the canceller"
        )
    if not can_receive(waveform):
        raise RfsepError(
            "the receiver finds OFDM by its cyclic prefix and its empty subcarriers, "
            f"and {waveform} lacks one of them"
        )
    return waveform


@dataclass(frozen=True)
class Layout:
    """Lengths are in samples at the waveform's rate."""

    length: int
    """What the separator is given."""
    short: int
    """What it is given for a burst."""
    context: int
    """At each end of that, whose results are not used."""
    slack: int
    """By which a window of the stream is shorter, since the separator's starts on a period."""
    margin: int
    """Beyond a window, that the separator and the interpolator look at."""
    look_back: int
    """Before a window, that a search takes in."""
    packets: bool

    @staticmethod
    def of(separator: Separator, window: int, packets: bool) -> "Layout":
        waveform = receivable(separator.waveform)
        overlap = math.ceil(OVERLAP_SYMBOLS / waveform.carriers + 1) * waveform.duration
        context = math.ceil(max(separator.context, waveform.context, overlap))
        length = separator.padded_length(window)
        slack = math.ceil(waveform.duration + 4 * MAX_CLOCK_ERROR * length) + 2
        if length < (least := 3 * context + slack):
            raise RfsepError(f"window must be at least {least} for the receiver, not {window}")
        return Layout(
            length,
            separator.padded_length(min(max(length // 4, 4 * context), length)),
            context,
            slack,
            min(separator.margin, length // 4) + slack + 2 * INTERPOLATOR,
            max(round(SEARCH_SYMBOLS * waveform.symbol_length), FRAME - length),
            packets,
        )

    @property
    def hop(self) -> int:
        return self.length - self.slack - 2 * self.context

    @property
    def history(self) -> int:
        """Before a window: a new lock is followed back through the whole of the one before."""
        return max(self.hop, self.look_back) + self.margin
