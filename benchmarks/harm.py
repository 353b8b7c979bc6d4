"""Where auto is worse than general or misjudges its errors, by the field protocol."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import SNR_DB, SOIS, interferers, recordings_parser, row

from rfsep.arrays import Array, Samples
from rfsep.emitters.families import FAMILIES
from rfsep.emitters.parts import normalised, white_noise
from rfsep.emitters.sources import open_source
from rfsep.evaluation.scores import UNSCORED
from rfsep.separators import Separator, open_separator, separate
from rfsep.waveforms import FRAME, get_waveform
from rfsep.waveforms.noise import error_probability

LENGTH, BLOCKS = 2 * FRAME + 2 * UNSCORED, 16
FEWEST = 50  # errors, made or predicted, by which calibration can be judged


def scenes(recordings: Path, part: str, variants: range) -> Iterator[tuple[str, Samples]]:
    names = [str(folder / part) for folder in interferers(recordings)] + ["gen:white"]
    names += [f"gen:{[*FAMILIES][variant % len(FAMILIES)]}:{variant}" for variant in variants]
    for name in names:
        samples = normalised(open_source(name).read())
        yield name.removeprefix(f"{recordings}/"), samples[len(samples) // 8 :][:LENGTH]


def errors(separator: Separator, mixture: Samples, bits: Array, ends: int) -> tuple[Array, float]:
    """In each block, and how many the LLRs predict in all."""
    llr = separate(separator, mixture)[1][ends:-ends]
    wrong = (llr > 0) != bits[ends:][: len(llr)]
    return np.array([part.sum() for part in np.array_split(wrong, BLOCKS)]), error_probability(
        llr
    ).sum()


def main() -> None:
    parser = recordings_parser(__doc__)
    parser.add_argument("--soi", action="append")
    parser.add_argument("--part", default="test")
    parser.add_argument("--variants", type=int, nargs=2, default=(5000, 5200))
    parser.add_argument("--step", type=int, default=6, help="between SINRs, in dB")
    arguments = parser.parse_args()
    for soi in arguments.soi or SOIS:
        waveform, counts, rng = get_waveform(soi), Counter(), np.random.default_rng(0)
        separators = [open_separator(method, soi) for method in ("auto", "general")]
        row(soi, "SINR", "auto's errors", "predicted", "general's errors", "fault")
        variants = range(*arguments.variants)
        for name, samples in scenes(arguments.recordings, arguments.part, variants):
            for sinr_db in range(-30, 31, arguments.step):
                bits = rng.integers(2, size=waveform.bit_count(len(samples)))
                sent = waveform.modulate(bits)
                mixture = sent + samples[: len(sent)] * 10 ** (-sinr_db / 20)
                mixture += white_noise(rng, len(sent)) * 10 ** (-SNR_DB / 20)
                (auto, predicted), (general, _) = (
                    errors(one, mixture, bits, waveform.bit_count(UNSCORED)) for one in separators
                )
                made, excess = auto.sum(), auto - general
                spread = max(excess.std(ddof=1) * BLOCKS**0.5, (made + general.sum()) ** 0.5)
                is_judged = max(made, predicted) > FEWEST and excess.any()
                found = {
                    "points": True,
                    "joint detection took part, with errors to judge": is_judged,
                    "better": excess.sum() < -3 * spread,
                    "worse": excess.sum() > 3 * spread,
                    "overconfident": is_judged and made > 2 * predicted,
                    "underconfident": is_judged and made < predicted / 2,
                }
                counts.update(key for key, holds in found.items() if holds)
                if faults := [key for key in ("worse", "overconfident") if found[key]]:
                    row(name, sinr_db, made, f"{predicted:.0f}", general.sum(), *faults)
        print(dict(counts))


if __name__ == "__main__":
    main()
