"""Packets: a preamble, a sequence number, a payload and a CRC, sent back to back.

All that follows the preamble is scrambled, so that the symbols look random whatever the payload.
"""

import hashlib
import zlib
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Bits, Floats

PAYLOAD_BYTES = 256
PAYLOAD_BITS = 8 * PAYLOAD_BYTES
PREAMBLE_BITS = 128
PACKET_BITS = PREAMBLE_BITS + 32 + PAYLOAD_BITS + 32  # 2,240: twenty OFDM symbols
PAYLOAD = slice(PREAMBLE_BITS + 32, PACKET_BITS - 32)
PATTERN = np.unpackbits(np.frombuffer(hashlib.shake_128(b"rfsep").digest(PACKET_BITS // 8), "u1"))
"""The preamble, followed by the scrambling sequence."""

SIGNS = 1 - 2 * PATTERN.astype(np.float32)
"""What descrambles LLRs."""

MATCH = 0.6  # of a preamble's full correlation; chance reaches it once in 1e11 bits
CONTRADICTED = -25.0  # nats against a preamble, beyond which it is not merely drowned
COAST = 8  # packets that are taken on trust after the last preamble seen
EARLY = PREAMBLE_BITS // 2  # bits by which a packet may begin before its lock


def payload_of(bits: Bits, start: int) -> Bits:
    """The payload among bits on the air, which begin at bit `start` of the stream."""
    position = (start + np.arange(len(bits))) % PACKET_BITS
    return np.asarray(
        (bits ^ PATTERN[position])[(position >= PAYLOAD.start) & (position < PAYLOAD.stop)]
    )


class Packetiser:
    """Payload bits to the bits on the air."""

    def __init__(self) -> None:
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
    lost: int
    """Packets that went by since the last: by their numbers where those are known, else by time."""


def preamble_matches(llr: Floats) -> Array:
    """At each bit, from `EARLY` before the first: the correlation of the signs, at most 1."""
    signs = np.concatenate([np.zeros(EARLY, np.float32), np.sign(llr)])
    if len(signs) < PREAMBLE_BITS:
        return np.asarray(signs[:0])
    return np.asarray(np.correlate(signs, SIGNS[:PREAMBLE_BITS]) * (-1 / PREAMBLE_BITS))


class Depacketiser:
    """Finds packets in a stream of LLRs."""

    def __init__(self) -> None:
        self._expected = 0  # the bit at which the next packet would begin
        self._number: int | None = None  # and its number
        self.restart()

    def restart(self) -> None:
        """The stream is broken here."""
        self._rest: Floats = np.zeros(EARLY, np.float32)
        self._trust = self._searched = 0

    @property
    def is_lost(self) -> bool:
        """Whether it has gone through two packets' worth of bits and seen no preamble."""
        return not self._trust and self._searched > 2 * PACKET_BITS

    def push(self, llr: Floats, position: int) -> list[Packet]:
        """`position` counts the bits on the air before these, received or not."""
        position -= len(self._rest)
        llr = np.concatenate([self._rest, llr])
        packets: list[Packet] = []
        while len(llr) >= PACKET_BITS:
            if not self._trust:
                matches = preamble_matches(llr[: PACKET_BITS + PREAMBLE_BITS])[EARLY:]
                skipped = int(matches.argmax()) if matches.max() > MATCH else len(matches)
                self._trust, self._searched = int(matches.max() > MATCH), self._searched + skipped
            else:
                found = self._in_step(llr[: len(llr) // PACKET_BITS * PACKET_BITS], position)
                packets, skipped = packets + found, len(found) * PACKET_BITS
            llr, position = llr[skipped:], position + skipped
        self._rest = llr
        return packets

    def _in_step(self, llr: Floats, position: int) -> list[Packet]:
        """Those that follow one another from the first bit on."""
        rows = llr.reshape(-1, PACKET_BITS) * SIGNS
        packets: list[Packet] = []
        preambles = rows[:, :PREAMBLE_BITS]
        matches = -np.sign(preambles).mean(1)
        log_odds = (np.log(2) - np.logaddexp(0, preambles)).sum(1)
        bodies = np.packbits(rows[:, PREAMBLE_BITS:] > 0, 1)
        for row, body, match, odds in zip(rows, bodies, matches, log_odds, strict=True):
            self._trust = COAST if match > MATCH else (self._trust - 1) * int(odds > CONTRADICTED)
            if not self._trust:
                break
            self._searched = 0
            packets.append(self._unpack(row, body.tobytes(), position + len(packets) * PACKET_BITS))
        return packets

    def _unpack(self, llr: Floats, data: bytes, position: int) -> Packet:
        intact = zlib.crc32(data[:-4]).to_bytes(4, "big") == data[-4:]
        number = int.from_bytes(data[:4], "big") if intact else None
        lost = max(round((position - self._expected) / PACKET_BITS), 0)
        if self._number is not None:
            # A gap in time may be a pause between bursts, so only the numbers count from then on.
            ahead = 0 if number is None else (number - self._number) % 2**32
            lost = ahead if ahead < 2**31 else 0  # or else the transmitter has started again
        if number is not None:
            self._number = number + 1
        elif self._number is not None:
            self._number += lost + 1
        self._expected = position + PACKET_BITS
        return Packet(llr[PAYLOAD], number, data[4:-4], lost)
