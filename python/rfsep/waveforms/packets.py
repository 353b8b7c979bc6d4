"""Packets: a preamble, a sequence number, a payload and a CRC, sent back to back.

All that follows the preamble is scrambled, so that the symbols look random whatever the payload.
"""

import hashlib
import zlib
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Bits, Floats, as_complex
from rfsep.errors import RfsepError
from rfsep.waveforms.constellation import QPSK
from rfsep.waveforms.waveform import Waveform

PAYLOAD_BYTES = 256
PAYLOAD_BITS = 8 * PAYLOAD_BYTES
PREAMBLE_BITS = 128
PACKET_BITS = PREAMBLE_BITS + 32 + PAYLOAD_BITS + 32  # 2,240: twenty OFDM symbols
PAYLOAD = slice(PREAMBLE_BITS + 32, PACKET_BITS - 32)
PATTERN = np.unpackbits(np.frombuffer(hashlib.shake_128(b"rfsep").digest(PACKET_BITS // 8), "u1"))
"""The preamble, followed by the scrambling sequence."""

MATCH = 0.6  # of a preamble's full correlation; chance reaches it once in 1e10 symbols
COAST = 8  # packets that are taken on trust after the last preamble seen


def _check_waveform(waveform: Waveform) -> None:
    if waveform.constellation != QPSK or waveform.differential:
        raise RfsepError(
            f"packets need QPSK symbols with no differential code, unlike {waveform.name}"
        )


def payload_of(bits: Bits, start: int) -> Bits:
    """The payload among bits on the air, which begin at bit `start` of the stream."""
    position = (start + np.arange(len(bits))) % PACKET_BITS
    return np.asarray(
        (bits ^ PATTERN[position])[(position >= PAYLOAD.start) & (position < PAYLOAD.stop)]
    )


class Packetiser:
    """Payload bits to the bits on the air."""

    def __init__(self, waveform: Waveform) -> None:
        _check_waveform(waveform)
        self._rest: Bits = np.empty(0, np.uint8)
        self._number = 0

    @staticmethod
    def position(payload_bit: int) -> int:
        """Where a payload bit is in the output."""
        packet, bit = divmod(payload_bit, PAYLOAD_BITS)
        return packet * PACKET_BITS + PAYLOAD.start + bit

    def push(self, bits: Bits) -> Bits:
        bits = np.concatenate([self._rest, bits])
        whole = len(bits) // PAYLOAD_BITS * PAYLOAD_BITS
        self._rest = bits[whole:]
        packets = bytearray()
        for payload in np.packbits(bits[:whole]).reshape(-1, PAYLOAD_BYTES):
            body = (self._number % 2**32).to_bytes(4, "big") + payload.tobytes()
            packets += bytes(PREAMBLE_BITS // 8) + body + zlib.crc32(body).to_bytes(4, "big")
            self._number += 1
        plain = np.unpackbits(np.frombuffer(packets, np.uint8))
        return (plain.reshape(-1, PACKET_BITS) ^ PATTERN).ravel()

    def finish(self) -> Bits:
        """Zeros fill up the last payload."""
        return self.push(np.zeros(-len(self._rest) % PAYLOAD_BITS, np.uint8))


class Packet(NamedTuple):
    llr: Floats
    """Of the payload, descrambled, whether or not the CRC holds."""
    number: int | None
    """None where the CRC fails."""
    payload: bytes


class Depacketiser:
    """Finds packets in a stream of LLRs, and the quarter turn at which they were received."""

    def __init__(self, waveform: Waveform) -> None:
        _check_waveform(waveform)
        self._signs = 1 - 2 * PATTERN.astype(np.float32)
        self._preamble = as_complex(-self._signs[:PREAMBLE_BITS]) / PREAMBLE_BITS
        self.correction: complex = 1
        """What to multiply received symbols by."""
        self.restart()

    def restart(self) -> None:
        """The stream is broken here."""
        self._rest: Array = np.empty(0, np.complex64)
        self._trust = 0

    def push(self, llr: Floats) -> list[Packet]:
        # A symbol's two LLRs turn as the symbol does.
        symbols, size, packets = np.concatenate([self._rest, as_complex(llr)]), PACKET_BITS // 2, []
        while len(symbols) >= size:
            start = self._find(symbols[: size + len(self._preamble) - 1])
            if start == 0 or (start is None and self._trust):
                self._trust = COAST if start == 0 else self._trust - 1
                packets.append(self._unpack(symbols[:size]))
                start = size
            symbols = symbols[start or size - len(self._preamble) :]
        self._rest = symbols
        return packets

    def _find(self, symbols: Array) -> int | None:
        for span in (len(self._preamble), len(symbols)):  # first, only where it should be
            hard = as_complex(np.sign(symbols[:span].view(np.float32)))
            match = np.correlate(hard, self._preamble)
            best = int(abs(match).argmax())
            if abs(match[best]) > MATCH:
                self.correction = (-1j) ** round(np.angle(match[best]) / (np.pi / 2))
                return best
        return None

    def _unpack(self, symbols: Array) -> Packet:
        llr = (symbols * np.complex64(self.correction)).view(np.float32) * self._signs
        data = np.packbits(llr[PREAMBLE_BITS:] > 0).tobytes()
        intact = zlib.crc32(data[:-4]).to_bytes(4, "big") == data[-4:]
        return Packet(llr[PAYLOAD], int.from_bytes(data[:4], "big") if intact else None, data[4:-4])
