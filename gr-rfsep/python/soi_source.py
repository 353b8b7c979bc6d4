"""The signal of interest, with its bits."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import pmt

from rfsep.arrays import Array, Bits, Samples
from rfsep.errors import RfsepError, check_choice, check_range
from rfsep.waveforms import FRAME, Waveform, get_waveform
from rfsep.waveforms.packets import Packetiser, payload_of
from rfsep.waveforms.streams import Modulator, burst, check_frame

from .block import BUFFER, Block
from .rfsep_python import prbs15


class soi_source(Block):
    """Samples on output 0, and the bits that they carry on output 1, one a byte.

    `data` is `random` (from `seed`), `prbs` (PRBS-15), `input` (bits from an input port) or `pdus`
    (bytes from that message port, each PDU a burst tagged `tx_sob`, `tx_eob` and `packet_len`).
    With `packets`, the data is the payload of packets that `receiver` checks. With `frames`, pulses
    are cut every `frame_length` samples, as in the challenge. PDUs apart, a `frame` tag holds each
    frame's number. `length` samples are sent, or with 0 there is no end.
    """

    def __init__(
        self,
        soi: str | Waveform = "qpsk",
        *,
        data: str = "random",
        seed: int = 0,
        frames: bool = False,
        frame_length: int = FRAME,
        packets: bool = False,
        length: int = 0,
    ) -> None:
        check_choice("data", data, ("random", "prbs", "input", "pdus"))
        check_range("seed", seed, 0, 1 << 63)
        check_range("length", length, 0, 1 << 63)
        self._waveform = get_waveform(soi)
        if data == "pdus" and (frames or length):
            raise RfsepError(
                "bursts from PDUs have their own length, so frames and length must be off"
            )
        check_frame(self._waveform, frame_length)
        super().__init__(np.uint8 if data == "input" else None, ["soi", "bits"])
        self._data, self._seed, self._packets, self._length = data, seed, packets, int(length)
        self._frame, self._frame_length = frame_length if frames else 0, frame_length
        # A multiple of 32, so that the random bits do not depend on how they are drawn.
        self._step = 32 * self._waveform.bit_count(BUFFER // 64)
        if data == "prbs":
            self._prbs = np.array(prbs15(), np.uint8)
        if data == "pdus":
            self.message_port_register_in(pmt.intern("pdus"))
            self.set_msg_handler(pmt.intern("pdus"), self._on_pdu)
        self._reset()

    def _reset(self) -> None:
        self._modulator = Modulator(self._waveform, self._frame)
        self._packetiser = Packetiser() if self._packets else None
        self._rng = np.random.default_rng([self._seed, 0])
        self._drawn = self._sent = 0
        self._bursts: deque[Array] = deque()  # their bytes, until the output has room

    def _room(self) -> int:
        return 0 if self._ended else self._step

    def _poll(self, idle: bool) -> None:
        if self._bursts:
            self._send_burst(np.unpackbits(self._bursts.popleft()))
        # A source that returns nothing is put to sleep for a quarter of a second.
        while self._data in ("random", "prbs") and not (self._ended or any(self._queues)):
            if self._data == "prbs":
                bits = np.resize(np.roll(self._prbs, -self._drawn), self._step)
            else:
                bits = np.unpackbits(np.frombuffer(self._rng.bytes(self._step // 8), np.uint8))
            self._drawn += len(bits)
            self._push(bits, ())

    def _on_pdu(self, pdu: Any) -> None:
        self._guarded(self._queue_burst, pdu)

    def _queue_burst(self, pdu: Any) -> None:
        if not (pmt.is_pair(pdu) and pmt.is_u8vector(pmt.cdr(pdu))):
            raise RfsepError("each message on port pdus must be a PDU of bytes")
        if data := pmt.u8vector_elements(pmt.cdr(pdu)):
            self._bursts.append(np.array(data, np.uint8))

    def _send_burst(self, bits: Bits) -> None:
        packetiser = self._packetiser
        sent = np.concatenate([packetiser.push(bits), packetiser.finish()]) if packetiser else bits
        samples, first = burst(self._waveform, sent), self._sent
        self._sent += len(samples)
        self._tag("soi", first, "tx_sob", pmt.PMT_T)
        self._tag("soi", first, "packet_len", pmt.from_long(len(samples)))
        self._tag("soi", first + len(samples) - 1, "tx_eob", pmt.PMT_T)
        self._emit("soi", samples)
        self._emit("bits", payload_of(sent, 0) if packetiser else bits)

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        if items.max(initial=0) > 1:
            raise RfsepError(
                f"the input must be bits, one a byte, but it holds {items.max()}. "
                "Put packed bytes through Unpack K Bits (blocks.unpack_k_bits_bb(8)) first"
            )
        self._forward(tags, "bits")
        for tag in tags:
            at = self._packetiser.position(tag.offset) if self._packetiser else tag.offset
            at = self._waveform.sample_count(at, self._frame)
            self._tag("soi", at, tag.key, tag.value, tag.srcid)
        bits = self._packetiser.push(items) if self._packetiser else items
        self._send(self._modulator.push(bits))

    def _finish(self) -> None:
        if self._packetiser:
            self._send(self._modulator.push(self._packetiser.finish()))
        self._send(self._modulator.finish())

    def _send(self, pieces: list[tuple[Samples, Bits]]) -> None:
        waveform, frame = self._waveform, self._frame_length
        for samples, bits in pieces:
            count = min(len(samples), self._length - self._sent) if self._length else len(samples)
            first = waveform.bit_count(self._sent, self._frame)
            bits = bits[: waveform.bit_count(self._sent + count, self._frame) - first]
            for number in range(-(-self._sent // frame), -(-(self._sent + count) // frame)):
                self._tag("soi", number * frame, "frame", pmt.from_long(number))
                if not self._packets:
                    at = waveform.bit_count(number * frame, self._frame)
                    self._tag("bits", at, "frame", pmt.from_long(number))
            self._emit("soi", samples[:count])
            self._emit("bits", payload_of(bits, first) if self._packets else bits)
            self._sent += count
        self._ended |= 0 < self._length == self._sent
