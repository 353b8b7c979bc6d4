"""The receiver on simulated radios, against the same separator with ideal synchronisation."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import SOIS, interferers, recordings_parser, row

from rfsep.dsp.tones import tone
from rfsep.emitters.radio import Radio
from rfsep.evaluation.link import link_errors
from rfsep.receiver import Receiver
from rfsep.recordings import open_recording
from rfsep.separators import Separator, open_separator, separate
from rfsep.waveforms import FRAME, get_waveform

TARGET = 1e-2
LOWEST_DB, HIGHEST_DB = -45, 30


class Scene:
    """One trial's bits, radio and stretch of interference."""

    def __init__(self, soi: str, recording: Path, seed: int, windows: int) -> None:
        rng, self.count, self.seed = np.random.default_rng(seed), windows * FRAME, seed
        self.waveform = get_waveform(soi)
        self.bits = rng.integers(2, size=self.waveform.bit_count(self.count + 4000), dtype=np.uint8)
        self.soi, self.radio = self.waveform.modulate(self.bits), Radio.random(rng, self.count)
        whole = open_recording(recording)
        start = rng.integers(len(whole))
        self.interference = np.resize(np.roll(whole.read(), -start), self.count) * whole.unit_gain

    def capture(self, sinr_db: float, radio: Radio | None = None) -> np.ndarray:
        interference = self.interference * np.float32(10 ** (-sinr_db / 20))
        return (radio or self.radio).receive(
            self.soi, interference, np.random.default_rng(self.seed)
        )

    def ideal_ber(self, separator: Separator, sinr_db: float) -> float:
        """The interferer keeps its frequency relative to the SOI's."""
        perfect = Radio(cfo=self.radio.cfo, noise_db=self.radio.noise_db, bits=self.radio.bits)
        llr = separate(separator, self.capture(sinr_db, perfect) * tone(-perfect.cfo, self.count))[
            1
        ]
        return float(np.mean((llr > 0) != self.bits[: len(llr)]))

    def received_ber(self, separator: Separator, sinr_db: float) -> float:
        receptions = list(Receiver(separator).run([self.capture(sinr_db)]))
        return link_errors(receptions, self.bits, self.waveform, self.radio, self.count).ber

    def locks(self, separator: Separator, sinr_db: float) -> tuple[bool, bool]:
        """Whether right bits come within five windows of the start, and of an untagged drop."""
        drop, lost = 6 * FRAME, 1 + self.seed * 7919 % 20_000
        capture = np.delete(self.capture(sinr_db), slice(drop, drop + lost))
        receptions = list(Receiver(separator).run([capture]))

        def good(begin: int, radio: Radio) -> bool:
            within = (
                replace(r, acquired=True) for r in receptions if 0 <= r.offset - begin < 5 * FRAME
            )
            return any(
                link_errors([r], self.bits, self.waveform, radio, 0).ber < 0.05 for r in within
            )

        later = replace(self.radio, start=self.radio.start + lost / (1 + self.radio.clock_error))
        return good(0, self.radio), good(drop, later)


def threshold(ber: Callable[[float], float], start: float) -> float:
    """The SINR above which BER is under the target: in 3 dB steps, then bisected to 0.4 dB."""
    ber, high = cache(ber), start
    while ber(high) > TARGET and high < HIGHEST_DB:
        high += 3
    while ber(high - 3) <= TARGET and high > LOWEST_DB:
        high -= 3
    if ber(high) > TARGET:
        return np.inf
    low = high - 3
    for _ in range(3):
        middle = (low + high) / 2
        low, high = (middle, high) if ber(middle) > TARGET else (low, middle)
    return high


def mean_ber(scenes: list[Scene], measure: Callable, separator: Separator, sinr_db: float) -> float:
    return float(np.mean([measure(scene, separator, sinr_db) for scene in scenes]))


def main() -> None:
    parser = recordings_parser(__doc__)
    parser.add_argument("--part", default="test")
    parser.add_argument("--soi", action="append")
    parser.add_argument("--method", default="general", help="{name} and {soi} are filled in")
    parser.add_argument("--trials", type=int, default=100, help="of locking")
    arguments = parser.parse_args()
    row(
        "SOI",
        "interferer",
        "ideal dB",
        "receiver dB",
        "locks",
        "locks again",
        "first lock ms",
        "bits with no SOI",
    )
    for soi in arguments.soi or SOIS:
        for folder in interferers(arguments.recordings):
            separator = open_separator(arguments.method.format(name=folder.name, soi=soi), soi)
            scene = partial(Scene, soi, folder / arguments.part)
            scenes = [scene(seed, 24) for seed in range(3)]
            ideal = threshold(partial(mean_ber, scenes, Scene.ideal_ber, separator), -9)
            ours = threshold(
                partial(mean_ber, scenes, Scene.received_ber, separator), min(ideal, 30)
            )
            easier = min(ours, HIGHEST_DB) + 3
            locks = np.sum(
                [scene(100 + n, 12).locks(separator, easier) for n in range(arguments.trials)], 0
            )
            capture, began = scenes[0].capture(easier), time.perf_counter()
            next(Receiver(separator).run([capture]), None)
            spent = time.perf_counter() - began
            scenes[0].soi *= 0
            made_up = sum(len(r.llr) for r in Receiver(separator).run([scenes[0].capture(easier)]))
            row(
                soi,
                folder.name,
                f"{ideal:.1f}",
                f"{ours:.1f}",
                *locks,
                f"{1000 * spent:.0f}",
                made_up,
            )


if __name__ == "__main__":
    main()
