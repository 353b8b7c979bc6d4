"""The canceller's signal to distortion on real wanted signals, and what a decoder then finds.

Each is resampled so that its band is an eighth of the rate, and given noise 20 dB down.
"""

import shlex
import subprocess
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
from common import SNR_DB, recordings_parser, rfsep, row

from rfsep.arrays import Samples, decibels, power
from rfsep.dsp.filters import filtered
from rfsep.dsp.resampling import Resampler
from rfsep.emitters.parts import normalised, white_noise
from rfsep.recordings import open_recording
from rfsep.separators import separate
from rfsep.separators.canceller import WINDOW, Canceller
from rfsep.waveforms.band import Band

BANDWIDTHS = {"gsm": 250e3, "g3ruh": 15e3, "picsat": 15e3}
BAND, BLOCK = Band(1 / 8), 10_240


def resampled(samples: Samples, ratio: float) -> Samples:
    return np.concatenate([*Resampler(1, ratio).stream([samples])])


def band_passed(samples: Samples) -> Samples:
    return filtered(samples, lambda f: abs(f) <= BAND.width / 2)


def distortion_db(estimate: Samples, truth: Samples) -> float:
    """The median over blocks, inside the band, after fitting one complex gain to each."""
    ratios = []
    for start in range(0, len(truth) - BLOCK + 1, BLOCK):
        ours, true = estimate[start:][:BLOCK], truth[start:][:BLOCK]
        fitted = true * (np.vdot(true, ours) / (np.vdot(true, true) + 1e-30))
        ratios.append(decibels((power(fitted) + 1e-20) / (power(ours - fitted) + 1e-20)))
    return float(np.median(ratios))


@lru_cache(2)  # the canceller often changes nothing
def frames(command: str, name: str, samples: bytes, runs: int) -> str:
    """The most in any run: a decoder may drop frames when its machine is busy."""
    with tempfile.NamedTemporaryFile(suffix=".cf32") as file:
        Path(file.name).write_bytes(samples)
        call = [*shlex.split(command), name, file.name]
        return str(max(int(subprocess.check_output(call).split()[-1]) for _ in range(runs)))


def trained(wanted: Samples, interferer: Path, steps: int, folder: Path) -> Canceller:
    wanted.tofile(soi := folder / "wanted.cf32")
    open_recording(interferer / "train").read().tofile(interference := folder / "interferer.cf32")
    data = "--soi", soi, "--interference", interference
    rfsep("train", *data, "--steps", steps, "--out", folder / "own.onnx")
    return Canceller(BAND, folder / "own.onnx")


def main(folder: Path) -> None:
    parser = recordings_parser(__doc__)
    add = parser.add_argument
    add("wanted", type=Path, help="a folder with gsm, g3ruh and picsat in SigMF")
    add("--names", nargs="+", default=BANDWIDTHS)
    add("--interferers", nargs="+", default=["fm_video", "nxdn", "wifi", "nr_full", "dab", "dvbs2"])
    add("--sinr", type=int, nargs="+", default=[*range(-21, 31, 3), 300])
    add("--part", default="test")
    add("--model", default="general")
    add("--samples", type=int, default=1 << 30, help="at most this many")
    add("--decoder", help="a command that prints the frames in NAME FILE.cf32")
    add(
        "--seed", type=int, default=0, help="of the noise; it also turns the interferer, in radians"
    )
    add("--runs", type=int, default=1, help="of the decoder on each file")
    add("--train", type=int, metavar="STEPS", help="learn the first half, and measure the second")
    arguments = parser.parse_args()
    rng, turn = np.random.default_rng(arguments.seed), np.complex64(np.exp(1j * arguments.seed))
    canceller = Canceller(BAND, arguments.model)
    heading = "band-pass / canceller" + " / trained" * bool(arguments.train)
    row(heading, *(f"{sinr_db} dB" for sinr_db in arguments.sinr))
    for name in arguments.names:
        recording = open_recording(arguments.wanted / name)
        ratio = BANDWIDTHS[name] / BAND.width / recording.sample_rate
        wanted = normalised(resampled(recording.read(), ratio))[: arguments.samples]
        known, wanted = np.array_split(wanted, 2) if arguments.train else (None, wanted)
        noisy = wanted + white_noise(rng, len(wanted)) * np.float32(10 ** (-SNR_DB / 20))
        for interferer in arguments.interferers:
            other = open_recording(arguments.recordings / interferer / arguments.part).read()
            other, cells = np.resize(turn * normalised(other), len(wanted)), []
            cancellers = [canceller]
            if arguments.train:
                recordings = arguments.recordings / interferer
                cancellers += [trained(known, recordings, arguments.train, folder)]
            for sinr_db in arguments.sinr:
                mixture = noisy + other * np.float32(10 ** (-sinr_db / 20))
                cleaned = (separate(one, mixture, WINDOW)[0] for one in cancellers)
                each = [band_passed(one) for one in (mixture, *cleaned)]
                if arguments.decoder:
                    files = (resampled(x, 1 / ratio).tobytes() for x in each)
                    found = [frames(arguments.decoder, name, x, arguments.runs) for x in files]
                else:
                    found = [f"{distortion_db(x, band_passed(wanted)):.1f}" for x in each]
                cells.append("/".join(found))
            row(f"{name} under {interferer}", *cells)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
