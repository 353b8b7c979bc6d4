"""The receiver, as a block."""

import math
from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pmt

from rfsep.arrays import Array
from rfsep.errors import RfsepError, check_range
from rfsep.receiver import Receiver, Reception
from rfsep.separators import Separator, open_separator
from rfsep.waveforms import FRAME, Waveform
from rfsep.waveforms.packets import PACKET_BITS, PAYLOAD_BITS

from . import radio_tags
from .streaming import StreamingBlock

OUTPUTS = ["soi", "bits", "symbols", "llr"]
MAX_WAITING_TAGS = 10_000  # from while it was unlocked; older ones are dropped
RADIO_TAGS = ("rx_time", "rx_rate", "rx_freq")  # of which the latest is always kept
LONGEST_GAP = 1 << 22  # samples; a longer one is tagged in parts, before it is over


class receiver(StreamingBlock[Receiver]):
    """A radio's samples in; the SOI out, synchronised and at its own rate, while it is in lock.

    The optional outputs are bits, soft symbols, and LLRs (positive for 1). With `packets`, bits and
    LLRs are of the payloads only, and those whose CRC holds go to the message port `pdus`.
    `sample_rate` is the input's and `waveform_rate` the SOI's, in Hz, where they differ.
    docs/blocks.md lists the tags.
    """

    def __init__(
        self,
        method: str | Path | Separator = "auto",
        soi: str | Waveform = "qpsk",
        *,
        packets: bool = False,
        sample_rate: float = 0.0,
        waveform_rate: float = 0.0,
        window: int = FRAME,
        device: str = "auto",
        threads: int = 0,
        live: bool = False,
    ) -> None:
        check_range("sample_rate", sample_rate, 0, 1e12)
        check_range("waveform_rate", waveform_rate, 0, 1e12)
        if waveform_rate and not sample_rate:
            raise RfsepError("waveform_rate needs sample_rate")
        ratio = sample_rate / waveform_rate if waveform_rate else 1.0
        make_receiver = partial(
            Receiver, window=window, rate_ratio=ratio, packets=packets, live=live, threads=threads
        )
        opener = partial(open_separator, soi=soi, device=device)
        super().__init__(method, opener, OUTPUTS, make_receiver)
        self._sample_rate, self._packets = sample_rate, packets
        self.message_port_register_out(pmt.intern("pdus"))
        self._rewind()

    def set_sample_rate(self, sample_rate: float) -> None:
        """For the figures in Hz and the times. The ratio to `waveform_rate` stays as it was."""
        check_range("sample_rate", sample_rate, 0, 1e12)
        self._sample_rate = sample_rate

    def locked(self) -> bool:
        return self._engine.locked

    def cfo(self) -> float:
        """The latest carrier offset, in cycles for each input sample."""
        return self._latest.cfo / self._engine.rate_ratio if self._latest else math.nan

    def clock_ppm(self) -> float:
        return 1e6 * self._latest.clock_error if self._latest else math.nan

    def sinr_db(self) -> float:
        return self._latest.sinr_db if self._latest else math.nan

    def summary(self) -> str:
        """One line for a display."""
        if not (self.locked() and self._latest):
            return "unlocked"
        offset = (
            f"{self.cfo() * self._sample_rate:+.0f} Hz"
            if self._sample_rate
            else f"{self.cfo():+.5f}"
        )
        return (
            f"locked, SINR {self.sinr_db():.0f} dB, offset {offset}, "
            f"clock {self.clock_ppm():+.0f} ppm, "
            f"{self.real_time_factor():.1f} x real time, {self.shed_windows()} windows shed"
        )

    def _estimates(self) -> dict[str, float]:
        estimates = {"cfo": self.cfo(), "clock_ppm": self.clock_ppm(), "sinr_db": self.sinr_db()}
        estimates["input_offset"] = self._latest.offset if self._latest else math.nan
        if self._sample_rate:
            estimates["cfo_hz"] = self.cfo() * self._sample_rate
        return {key: float(value) for key, value in estimates.items()}

    def _status(self) -> dict[str, Any]:
        return super()._status() | self._estimates() | {"locked": self.locked()}

    def _rewind(self) -> None:
        self._latest: Reception | None = None
        self._next_start = 0
        self._was_locked = False
        self._written = dict.fromkeys(OUTPUTS, 0)
        self._waiting: deque[Any] = deque()
        self._clock: Any = None  # the latest rx_time tag that has been passed

    def _reset(self) -> None:
        super()._reset()
        self._rewind()

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        self._waiting += sorted(tags, key=lambda tag: tag.offset)
        self._feed(items)

    def _poll(self, idle: bool) -> None:
        for reception in self._pop(idle):
            self._send(reception)
        if given_up := self._engine.given_up:
            self._drop_tags(given_up * self._engine.rate_ratio)
            if given_up - self._next_start > LONGEST_GAP:  # so that ber_sink can let go of its bits
                self._mark_lost(given_up - self._next_start)
                self._next_start = given_up
        self._publish(urgent=self.locked() != self._was_locked)
        self._was_locked = self.locked()

    def _send(self, reception: Reception) -> None:
        arrays: dict[str, Array] = {"soi": reception.estimate, "llr": reception.llr}
        arrays["bits"] = (reception.llr > 0).view(np.uint8)
        if self._wants("symbols"):
            arrays["symbols"] = reception.symbols
        mark = partial(self._mark, arrays)
        self._pass_tags(reception, mark)
        shed_packets = len(reception.estimate) * (reception.shed and self._packets)
        self._mark_lost(reception.start - self._next_start + shed_packets)
        self._next_start = reception.start + len(reception.estimate)
        if reception.acquired:
            mark(0, "lock", pmt.PMT_T)
        if reception.shed:
            for output, items in arrays.items():
                self._tag(output, self._written[output], "shed", pmt.from_long(len(items)))
        else:
            self._latest = reception
            mark(0, "sync", pmt.to_pmt(self._estimates()))
        for packet in reception.packets:
            if packet.number is not None:
                payload = pmt.init_u8vector(len(packet.payload), list(packet.payload))
                pdu = pmt.cons(pmt.to_pmt({"sequence": packet.number}), payload)
                self.message_port_pub(pmt.intern("pdus"), pdu)
        for output, items in arrays.items():
            self._emit(output, items)
            self._written[output] += len(items)

    def _mark_lost(self, samples: int) -> None:
        lost = self._engine.waveform.bit_count(samples)
        value = pmt.from_long(lost * PAYLOAD_BITS // PACKET_BITS if self._packets else lost)
        for output in OUTPUTS if lost > 0 else ():
            self._tag(output, self._written[output], "bits_lost", value)

    def _drop_tags(self, before: float) -> None:
        kept = {}
        while len(self._waiting) > MAX_WAITING_TAGS and self._waiting[0].offset < before:
            tag = self._waiting.popleft()
            if str(tag.key) in RADIO_TAGS:
                kept[str(tag.key)] = tag
        self._waiting.extendleft(sorted(kept.values(), key=lambda tag: -tag.offset))

    def _mark(self, arrays: dict[str, Array], sample: int, key: Any, value: Any) -> None:
        """Tag every output at the item for this sample of a reception, a period's first."""
        for output, items in arrays.items():
            if key != "rx_time" or not (self._packets and output in ("llr", "bits")):
                at = sample * len(items) // len(arrays["soi"])
                self._tag(output, self._written[output] + at, key, value)

    def _pass_tags(self, reception: Reception, mark: Any) -> None:
        """Each tag goes to the next period that comes out; `rx_time` is moved on to match."""
        period, count = self._engine.waveform.period, len(reception.estimate)
        spacing = self._engine.rate_ratio * (1 + reception.clock_error)
        clocks = {0: self._clock} if reception.acquired and self._clock else {}
        while self._waiting:
            ahead = (self._waiting[0].offset - reception.offset) / spacing
            sample = max(math.ceil((ahead - 0.5) / period), 0) * period
            if sample >= count:
                break
            tag = self._waiting.popleft()
            if str(tag.key) == "rx_time" and radio_tags.seconds(tag):
                clocks[sample] = self._clock = tag
            elif str(tag.key) == "rx_rate" and (true_rate := radio_tags.hertz(tag)):
                self._sample_rate = true_rate  # which may not be the one asked for
                rate = pmt.from_double(self._sample_rate / self._engine.rate_ratio)
                self._tag("soi", self._written["soi"] + sample, tag.key, rate)
            else:
                mark(sample, tag.key, tag.value)
        # Without the sample rate a time cannot be moved, and a wrong one is worse than none.
        for sample, tag in clocks.items() if self._sample_rate else ():
            whole, fraction = radio_tags.seconds(tag) or (0, 0.0)
            elapsed = (reception.offset + sample * spacing - tag.offset) / self._sample_rate
            carry, fraction = divmod(fraction + elapsed, 1)
            if (whole := whole + int(carry)) < 0:  # a clock that began a moment after the symbol
                whole, fraction = 0, 0.0
            mark(
                sample, "rx_time", pmt.make_tuple(pmt.from_uint64(whole), pmt.from_double(fraction))
            )
