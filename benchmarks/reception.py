"""The receiver on simulated radios, against the same separator with ideal synchronisation."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import SNR_DB, SOIS, interferers, recordings_parser, row

from rfsep.dsp.tones import tone
from rfsep.emitters.families import FAMILIES
from rfsep.emitters.parts import gain, normalised
from rfsep.emitters.radio import Radio
from rfsep.emitters.sources import open_source
from rfsep.evaluation.link import link_errors
from rfsep.evaluation.scores import SINRS_DB, UNSCORED
from rfsep.receiver import Receiver
from rfsep.separators import open_separator, separate
from rfsep.waveforms import FRAME, get_waveform
from rfsep.waveforms.packets import PAYLOAD_BITS, Packetiser
from rfsep.waveforms.streams import burst

TARGET, FLOOR = 1e-2, 1e-5
NON_MONOTONIC = ("nr_full", "dab", "dvbs2", "dvbt", "nr_mixed")
STOCK = "qpsk:sps=4,rolloff=0.35,differential=1", "bpsk:sps=8,rolloff=0.35,differential=1"
auto = cache(partial(open_separator, "auto"))


class Scene:
    """One trial's bits, radio and stretch of interference. The stream's ends are not scored."""

    def __init__(self, soi: str, recording: Path, seed: int, windows: int) -> None:
        rng, self.seed, self.waveform = np.random.default_rng(seed), seed, get_waveform(soi)
        whole = open_source(str(recording))
        self.interference = whole.read(0, min(windows * FRAME, len(whole))) * whole.unit_gain
        self.count, self.separator = len(self.interference), auto(soi)
        self.bits = rng.integers(2, size=self.waveform.bit_count(self.count + 4000), dtype=np.uint8)
        self.soi, self.radio = self.waveform.modulate(self.bits), Radio.random(rng, self.count)

    def capture(self, sinr_db: float, radio: Radio) -> np.ndarray:
        return radio.receive(
            self.soi, self.interference * gain(-sinr_db), np.random.default_rng(self.seed)
        )

    def ideal_ber(self, sinr_db: float) -> float:
        """The interferer keeps its frequency relative to the SOI's."""
        perfect = Radio(cfo=self.radio.cfo, noise_db=self.radio.noise_db, bits=self.radio.bits)
        mixture = self.capture(sinr_db, perfect) * tone(-perfect.cfo, self.count)
        ends = self.waveform.bit_count(UNSCORED)
        llr = separate(self.separator, mixture)[1][ends:-ends]
        return float(np.mean((llr > 0) != self.bits[ends:][: len(llr)]))

    def received_ber(self, sinr_db: float) -> float:
        """Bits that never come out count as half wrong."""
        scored, waveform = [], self.waveform
        for one in Receiver(self.separator).run([self.capture(sinr_db, self.radio)]):
            first, last = (
                int(np.clip((end - one.offset) / waveform.duration, 0, one.periods))
                for end in (UNSCORED, self.count - UNSCORED)
            )
            llr = one.llr[first * waveform.bits_per_period : last * waveform.bits_per_period]
            scored.append(replace(one, llr=llr, offset=one.offset + first * waveform.duration))
        return link_errors(scored, self.bits, waveform, self.radio, self.count - 2 * UNSCORED).ber


def threshold(ber: Callable[[float], float], high: float) -> float:
    """The SINR above which BER is under the target: in 3 dB steps, then bisected to 0.75 dB."""
    ber = cache(ber)
    while ber(high) > TARGET and high < 30:
        high += 3
    while ber(high - 3) <= TARGET and high > -45:
        high -= 3
    low = high - 3
    for _ in range(2):
        middle = (low + high) / 2
        low, high = (middle, high) if ber(middle) > TARGET else (low, middle)
    return high if ber(high) <= TARGET else np.inf


def sensitivity(arguments: argparse.Namespace) -> None:
    row("SOI", "Interferer", "Figure", "Ideal", "Receiver")
    for soi in arguments.soi or SOIS:
        for seed, folder in enumerate(interferers(arguments.recordings)):
            scene = Scene(soi, folder / arguments.part, seed, arguments.windows)
            if folder.name in NON_MONOTONIC:
                curves = ([*map(ber, SINRS_DB)] for ber in (scene.ideal_ber, scene.received_ber))
                scores = np.log10(np.maximum([*curves], FLOOR))
                row(soi, folder.name, "log-BER", *(f"{one:.2f}" for one in scores.mean(1)))
            else:
                ideal = threshold(scene.ideal_ber, -6)
                ours = threshold(scene.received_ber, min(ideal, 30))
                row(soi, folder.name, "dB for 1e-2", f"{ideal:.1f}", f"{ours:.1f}")
    for soi in () if arguments.soi else STOCK:
        scene = Scene(soi, arguments.recordings / "fm_video" / arguments.part, 0, 24)
        row(
            soi,
            "fm_video",
            "BER at -12 dB",
            *(f"{ber(-12):.1e}" for ber in (scene.ideal_ber, scene.received_ber)),
        )


def arrived(soi: str, count: int, in_bursts: bool, interferer: np.ndarray) -> int:
    """Each burst has its own timing, phase and level, after a silence of up to a window."""
    rng, waveform, packetiser = np.random.default_rng(0), get_waveform(soi), Packetiser()
    packets = [
        packetiser.push(rng.integers(2, size=PAYLOAD_BITS, dtype=np.uint8)) for _ in range(count)
    ]
    parts = []
    for bits in packets if in_bursts else [np.concatenate(packets)]:
        sent = np.pad(burst(waveform, bits), (rng.integers(1000, FRAME), 100))
        level = gain(rng.uniform(-1, 1) * in_bursts)
        parts.append(
            Radio(rng.random(), phase=rng.uniform(0, 7), gain=level).receive(sent, 0 * sent, rng)
        )
    sent = np.concatenate([*parts, np.zeros(2000, np.complex64)])
    capture = Radio.random(rng, 0).receive(sent, np.resize(interferer, len(sent)), rng)
    receptions = Receiver(auto(soi), packets=True).run([capture])
    return sum(packet.number is not None for one in receptions for packet in one.packets)


def bursts(arguments: argparse.Namespace) -> None:
    row(
        "Of 200 packets",
        "In bursts, no interferer",
        "In bursts, fm_video at -10 dB",
        "Continuous, the same",
    )
    video = normalised(open_source(str(arguments.recordings / "fm_video" / arguments.part)).read())
    for soi in arguments.soi or SOIS:
        scenes = (True, 0 * video), (True, gain(10) * video), (False, gain(10) * video)
        row(soi, *(arrived(soi, 200, *scene) for scene in scenes))


def false_locks(arguments: argparse.Namespace) -> None:
    """On each interferer alone, 30 dB above the noise. Any that gives bits is listed."""
    lengths = {str(folder / arguments.part): 6 for folder in interferers(arguments.recordings)}
    lengths |= {f"gen:{[*FAMILIES][n % len(FAMILIES)]}:{n}": 1 for n in range(*arguments.variants)}
    rng, locks = np.random.default_rng(0), 0
    for name, windows in lengths.items():
        source = open_source(name)
        alone = normalised(source.read(0, min(windows * FRAME, len(source)))) * gain(30 - SNR_DB)
        capture = Radio.random(rng, 0).receive(0 * alone, alone, rng)
        for soi in arguments.soi or SOIS:
            if bits := sum(len(one.llr) for one in Receiver(auto(soi)).run([capture])):
                row(name, soi, f"{bits} bits")
                locks += 1
    row(f"{len(lengths)} interferers alone", f"{locks} locks")


def main() -> None:
    tables = {table.__name__: table for table in (sensitivity, bursts, false_locks)}
    parser = recordings_parser(__doc__)
    parser.add_argument("--table", action="append", choices=tables)
    parser.add_argument("--part", default="test")
    parser.add_argument("--soi", action="append")
    parser.add_argument("--windows", type=int, default=6, help="of each trial")
    parser.add_argument("--variants", type=int, nargs=2, default=(6000, 6500))
    arguments = parser.parse_args()
    for name in arguments.table or tables:
        tables[name](arguments)


if __name__ == "__main__":
    main()
