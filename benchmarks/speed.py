"""Rates through the blocks under each interferer, over general's on qpsk in the same run."""

from itertools import product
from statistics import median

import numpy as np
from common import SNR_DB, SOIS, recordings_parser, row
from gnuradio import rfsep
from gnuradio.rfsep.flowgraphs.timing import block_rate
from quality import OTHERS

from rfsep.emitters.angle import keyed
from rfsep.emitters.parts import normalised, white_noise
from rfsep.emitters.radio import Radio
from rfsep.recordings import open_recording
from rfsep.waveforms import get_waveform

SINR_DB, REPEATS = -18, 3
LONGEST, RECEIVED = 48_000_000, 16_000_000  # samples
DIGITAL = ("nr_full", "dab", "dvbs2")


def receiver_share(method: str, soi: str, interferer: np.ndarray) -> tuple[float, float]:
    """Its rate in lock behind an imperfect radio, and that over the separator block's."""
    waveform, rng, rates = get_waveform(soi), np.random.default_rng(0), []
    sent = waveform.modulate(rng.integers(2, size=waveform.bit_count(RECEIVED + 4000)))
    other = np.resize(interferer, RECEIVED) * np.float32(2)  # -6 dB
    radio = Radio(start=3.3, clock_error=1e-5, cfo=2e-3, cfo_drift=1e-11, noise_db=-SNR_DB, dc=0.05)
    ideal, real = (one.receive(sent, other, rng) for one in (Radio(noise_db=-SNR_DB), radio))
    for _ in range(REPEATS):
        rate = block_rate(rfsep.receiver(method, soi), real, RECEIVED)
        rates.append((rate, rate / block_rate(rfsep.separator(method, soi), ideal, RECEIVED)))
    return tuple(map(median, zip(*rates, strict=True)))


def main() -> None:
    folder, rng = recordings_parser(__doc__).parse_args().recordings, np.random.default_rng(0)

    def mixture(soi: str, name: str) -> np.ndarray:
        other = normalised(open_recording(folder / name / "train").read())
        count = min(len(other), 1 << 20) // 11_520 * 11_520  # whole symbols, so it loops
        if soi == "gmsk":
            sent = keyed(rng, levels=2, sps=8, index=0.5, bt=0.3, count=count)
        else:
            waveform = get_waveform(soi)
            sent = waveform.modulate(rng.integers(2, size=waveform.bit_count(count)))
        other = other[:count] * 10 ** (-SINR_DB / 20) + white_noise(rng, count) * 10 ** (
            -SNR_DB / 20
        )
        return (sent + other).astype(np.complex64)

    cases = [
        ("auto", "qpsk", name) for name in ("fm_video", "nxdn", "lte_fdd", *DIGITAL, "lte_tdd")
    ]
    cases += [("auto", soi, "fm_video") for soi in OTHERS]
    cases += [("canceller", "qpsk", name) for name in ("fm_video", *DIGITAL)]
    cases += [("canceller", "gmsk", "fm_video")]
    usual = mixture("qpsk", "fm_video")
    row("", "SOI", "under", "MS/s", "of general")
    for method, soi, name in cases:
        samples, rates = mixture(soi, name), []
        # Each run lasts about as long, so that start-up weighs alike on all.
        count = LONGEST if (method, soi) == ("auto", "qpsk") else LONGEST // 3
        count = LONGEST // 8 if name in (*DIGITAL, "lte_tdd") else count
        for _ in range(REPEATS):
            block = rfsep.canceller(8, 1) if method == "canceller" else rfsep.separator(method, soi)
            general = block_rate(rfsep.separator("general"), usual, LONGEST)
            rates.append((rate := block_rate(block, samples, count), rate / general))
        rate, share = map(median, zip(*rates, strict=True))
        row(method, soi, name, f"{rate / 1e6:.1f}", f"{share:.0%}")

    row("receiver", "SOI", "under", "MS/s", "of the separator")
    for method, soi, name in product(("general", "fast"), SOIS, ("fm_video", "nxdn")):
        interferer = normalised(open_recording(folder / name / "train").read())
        rate, share = receiver_share(method, soi, interferer)
        row(method, soi, name, f"{rate / 1e6:.1f}", f"{share:.0%}")


if __name__ == "__main__":
    main()
