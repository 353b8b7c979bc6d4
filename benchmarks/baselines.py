"""The shipped wavenet and unet against blind LMMSE, by the field protocol on every interferer."""

from statistics import mean

from common import SOIS, compare, interferers, recordings_parser, row

from rfsep.evaluation.tables import ber_cell

METHODS = ["lmmse", "wavenet", "unet"]


def main() -> None:
    parser = recordings_parser(__doc__)
    parser.add_argument("--frames", type=int, default=5)
    parser.add_argument("--soi", action="append")
    arguments = parser.parse_args()
    for soi in arguments.soi or SOIS:
        row(f"{soi}: log-BER", *METHODS)
        scores = []
        for folder in interferers(arguments.recordings):
            found = compare(soi, folder / "test", METHODS, frames=arguments.frames, field=True)
            scores.append([one.scores.log_ber for one in found.methods])
            row(folder.name, *(f"{score:.2f}" for score in scores[-1]))
        row("mean", *(f"{mean(column):.3f}" for column in zip(*scores, strict=True)))
        found = compare(soi, arguments.recordings / "fm_video/test", METHODS, (-18,), 24, True)
        row("BER under fm_video at -18 dB", *map(ber_cell, found.points))


if __name__ == "__main__":
    main()
