"""The receiver, as a block."""

import math
from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from rfsep.arrays import Array
from rfsep.errors import RfsepError, check_range
from rfsep.receiver import Receiver, Reception
from rfsep.receiver.baseband import Tuning
from rfsep.separators import Separator, open_separator
from rfsep.threads import Workers, finished
from rfsep.waveforms import FRAME, Waveform
from rfsep.waveforms.packets import PAYLOAD_BITS

from . import radio_tags
from .streaming import StreamingBlock

OUTPUTS = ["soi", "bits", "symbols", "llr"]
MAX_WAITING_TAGS = 10_000  # from while it was unlocked; older ones are dropped
RADIO_TAGS = ("rx_time", "rx_rate", "rx_freq")  # of which the latest is always kept
LONGEST_GAP = 1 << 22  # samples; a longer one is tagged in parts, before it is over
PATIENCE = 16  # windows without a first lock, after which the likely cause is logged


class receiver(StreamingBlock[Receiver]):
    """A radio's samples in; the SOI out, synchronised and at its own rate, while it is in lock.

    The optional outputs are bits, soft symbols, and LLRs (positive for 1). With `packets`, bits and
    LLRs are of the payloads only, and those whose CRC holds go to the message port `pdus`.
    `sample_rate` is the input's and `waveform_rate` the SOI's, in Hz, where they differ. The SOI
    is looked for within `search` Hz of `offset`; 0 is 4% of its sample rate. `invert` undoes an
    inverted spectrum, which packets and PRBS-15 show by themselves. docs/blocks.md lists the tags.
    """

    def __init__(
        self,
        method: str | Path | Separator = "auto",
        soi: str | Waveform = "qpsk",
        *,
        packets: bool = False,
        sample_rate: float = 0.0,
        waveform_rate: float = 0.0,
        offset: float = 0.0,
        search: float = 0.0,
        invert: bool = False,
        window: int = FRAME,
        device: str = "auto",
        threads: int = 0,
        live: bool = False,
    ) -> None:
        check_range("sample_rate", sample_rate, 0, 1e12)
        check_range("waveform_rate", waveform_rate, 0, 1e12)
        if waveform_rate and not sample_rate:
            raise RfsepError("waveform_rate needs sample_rate")
        self._sample_rate, self._waveform_rate = sample_rate, waveform_rate or sample_rate
        self._ratio = sample_rate / waveform_rate if waveform_rate else 1.0
        self._offset, self._search, self._invert, self._packets = offset, search, invert, packets
        self._retune()
        make_receiver = partial(
            Receiver,
            window=window,
            rate_ratio=self._ratio,
            packets=packets,
            live=live,
            threads=threads,
        )
        opener = partial(open_separator, soi=soi, device=device)
        super().__init__(method, opener, OUTPUTS, make_receiver)
        self._diagnostician, self._diagnosis = Workers(1, "rfsep-diagnosis"), finished(None)
        self._listen("offset", self.set_offset)
        self.message_port_register_out(pmt.intern("pdus"))
        self._rewind()

    def set_sample_rate(self, sample_rate: float) -> None:
        """For the figures in Hz and the times. The ratio to `waveform_rate` stays as it was set."""
        check_range("sample_rate", sample_rate, 0, 1e12)
        self._retune(_sample_rate=sample_rate, _waveform_rate=sample_rate / self._ratio)

    def set_offset(self, offset: float) -> None:
        self._retune(_offset=offset)

    def set_search(self, search: float) -> None:
        self._retune(_search=search)

    def set_invert(self, invert: bool) -> None:
        self._retune(_invert=bool(invert))

    def _retune(self, **changes: Any) -> None:
        """Takes effect at the next window. Values that cannot be used raise, and change nothing."""
        names = "_sample_rate", "_waveform_rate", "_offset", "_search", "_invert"
        self._tuning = Tuning.in_hertz(*(changes.get(one, getattr(self, one)) for one in names))
        self.__dict__.update(changes)

    def locked(self) -> bool:
        return self._engine.locked

    def cfo(self) -> float:
        """The latest carrier offset, in cycles for each input sample."""
        return self._latest.cfo if self._latest else math.nan

    def clock_ppm(self) -> float:
        return 1e6 * self._latest.clock_error if self._latest else math.nan

    def sinr_db(self) -> float:
        return self._latest.sinr_db if self._latest else math.nan

    def interferer(self) -> str:
        """What `auto` has found it to be. Other methods do not look."""
        return self._latest.interferer if self._latest else ""

    def summary(self) -> str:
        """One line for a display."""
        if not (self.locked() and self._latest):
            return f"unlocked: {self._cause}" if self._cause and not self._latest else "unlocked"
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
        words = {"locked": self.locked(), "interferer": self.interferer()}
        return super()._status() | self._estimates() | words

    def _rewind(self) -> None:
        self._latest: Reception | None = None
        self._next_period, self._tuned_at, self._cause = 0, 0, ""
        self._diagnosed: Tuning | None = None
        self._was_locked = False
        self._written = dict.fromkeys(OUTPUTS, 0)
        self._waiting: deque[Any] = deque()
        self._clock: Any = None  # the latest rx_time tag that has been passed

    def _reset(self) -> None:
        super()._reset()
        self._rewind()

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        self._waiting += sorted(tags, key=lambda tag: tag.offset)
        for tag in tags:  # a radio may round the rate that it was asked for
            if str(tag.key) == "rx_rate" and (rate := radio_tags.hertz(tag)):
                self._retune(_sample_rate=rate, _waveform_rate=self._waveform_rate or rate)
        if self._tuning != self._engine.tuning:
            self._engine.tune(self._tuning)
            self._tuned_at = self._engine.received
        self._feed(items)

    def _poll(self, idle: bool) -> None:
        engine = self._engine
        for reception in self._pop(idle):
            self._send(reception)
        if engine.given_up:
            self._drop_tags(engine.given_up)
            self._tag_long_gap(engine.waveform.periods(int(engine.given_up / engine.tuning.ratio)))
        is_due = engine.given_up > self._tuned_at + PATIENCE * engine.hop or (
            self._ended and not engine.busy
        )
        is_due &= self._separator.thread_safe or self._ended  # a diagnosis runs it too
        if is_due and not self._latest and self._diagnosed != engine.tuning:
            if self._diagnosis.done():
                self._diagnosed = engine.tuning
                self._diagnosis = self._diagnostician.submit(self._diagnose)
            if self._ended:
                self._diagnosis.result()
        self._publish(urgent=self.locked() != self._was_locked)
        self._was_locked = self.locked()

    def _diagnose(self) -> None:
        self._cause = self._engine.diagnosis(self._sample_rate)
        gr.logger(self.alias()).warn(f"no lock: {self._cause}")

    def _tag_long_gap(self, period: int) -> None:
        """In parts, so that ber_sink can let go of its bits. With packets, their numbers tell."""
        waveform, periods = self._engine.waveform, period - self._next_period
        if periods * waveform.duration > LONGEST_GAP and not self._packets:
            self._mark_lost(periods * waveform.bits_per_period)
            self._next_period = period

    def _send(self, reception: Reception) -> None:
        arrays: dict[str, Array] = {"soi": reception.estimate, "llr": reception.llr}
        arrays["bits"] = (reception.llr > 0).view(np.uint8)
        if self._wants("symbols"):
            arrays["symbols"] = reception.symbols
        mark = partial(self._mark, arrays, reception.periods)
        self._pass_tags(reception, mark)
        if not self._packets:
            self._mark_lost(
                (reception.period - self._next_period) * reception.waveform.bits_per_period
            )
        for index, packet in enumerate(reception.packets):
            self._mark_lost(packet.lost * PAYLOAD_BITS, index * PAYLOAD_BITS)
        self._next_period = reception.period + reception.periods
        if reception.inverted and not (self._latest and self._latest.inverted):
            gr.logger(self.alias()).info("the spectrum is inverted, which has been undone")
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

    def _mark_lost(self, bits: int, at_bit: int = 0) -> None:
        for output in OUTPUTS if bits > 0 else ():
            at = self._written[output] + at_bit * (output in ("bits", "llr"))
            self._tag(output, at, "bits_lost", pmt.from_long(bits))

    def _drop_tags(self, before: float) -> None:
        kept = {}
        while len(self._waiting) > MAX_WAITING_TAGS and self._waiting[0].offset < before:
            tag = self._waiting.popleft()
            if str(tag.key) in RADIO_TAGS:
                kept[str(tag.key)] = tag
        self._waiting.extendleft(sorted(kept.values(), key=lambda tag: -tag.offset))

    def _mark(
        self, arrays: dict[str, Array], periods: int, period: int, key: Any, value: Any
    ) -> None:
        """Tag every output at the first item of this one of a reception's periods."""
        for output, items in arrays.items():
            if key != "rx_time" or not (self._packets and output in ("llr", "bits")):
                at = period * len(items) // max(periods, 1)
                self._tag(output, self._written[output] + at, key, value)

    def _pass_tags(self, reception: Reception, mark: Any) -> None:
        """Each tag goes to the next period that comes out; `rx_time` is moved on to match."""
        ratio, duration = self._engine.tuning.ratio, reception.waveform.duration
        spacing = ratio * (1 + reception.clock_error) * duration
        clocks = {0: self._clock} if reception.acquired and self._clock else {}
        while self._waiting:
            ahead = (self._waiting[0].offset - reception.offset) / spacing
            period = max(math.ceil(ahead - 0.5 / duration), 0)
            if period >= reception.periods:
                break
            tag = self._waiting.popleft()
            if str(tag.key) == "rx_time" and radio_tags.seconds(tag):
                clocks[period] = self._clock = tag
            elif str(tag.key) == "rx_rate" and (true_rate := radio_tags.hertz(tag)):
                rate = pmt.from_double(true_rate / ratio)
                self._tag("soi", self._written["soi"] + round(period * duration), tag.key, rate)
            else:
                mark(period, tag.key, tag.value)
        # Without the sample rate a time cannot be moved, and a wrong one is worse than none.
        for period, tag in clocks.items() if self._sample_rate else ():
            whole, fraction = radio_tags.seconds(tag) or (0, 0.0)
            elapsed = (reception.offset + period * spacing - tag.offset) / self._sample_rate
            carry, fraction = divmod(fraction + elapsed, 1)
            if (whole := whole + int(carry)) < 0:  # a clock that began a moment after the symbol
                whole, fraction = 0, 0.0
            mark(
                period, "rx_time", pmt.make_tuple(pmt.from_uint64(whole), pmt.from_double(fraction))
            )
