"""Scores by the challenge's protocol on each interferer's test part."""

from pathlib import Path

import numpy as np
from common import SOIS, compare, interferers, recordings_parser, row

from rfsep.evaluation.tables import ber_cell

METHODS = "none lmmse-block:{train} lmmse:{train} lmmse fast general"


def main() -> None:
    parser = recordings_parser(__doc__)
    parser.add_argument(
        "--methods", default=METHODS, help="{train}, {name} and {soi} are filled in"
    )
    parser.add_argument("--soi", action="append")
    parser.add_argument("--frames", type=int, default=100)
    arguments = parser.parse_args()
    templates = arguments.methods.split()

    def methods(soi: str, folder: Path) -> list[str]:
        return [one.format(train=folder / "train", name=folder.name, soi=soi) for one in templates]

    for soi in arguments.soi or SOIS:
        row(f"{soi}: MSE score / log-BER", *templates)
        scores = []
        for folder in interferers(arguments.recordings):
            summary = compare(soi, folder / "test", methods(soi, folder), frames=arguments.frames)
            scores.append([(one.scores.mse_db, one.scores.log_ber) for one in summary.methods])
            row(folder.name, *(f"{mse:.1f} / {log_ber:.2f}" for mse, log_ber in scores[-1]))
            if folder.name == "fm_video":
                row("BER at -18 dB", *(ber_cell(p) for p in summary.points if p.sinr_db == -18))
        row("mean", *(f"{mse:.1f} / {log_ber:.2f}" for mse, log_ber in np.mean(scores, 0)))


if __name__ == "__main__":
    main()
