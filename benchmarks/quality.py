"""Scores by the field protocol on each interferer's test part, for these and other waveforms."""

from common import SOIS, compare, interferers, recordings_parser, row

from rfsep.evaluation.tables import ber_cell

METHODS = ["none", "lmmse", "fast", "general", "auto"]
OTHERS = [
    "qpsk:sps=4,rolloff=0.35",
    "qpsk:sps=6.4,rolloff=0.25",
    "bpsk:sps=8,rolloff=0.35",
    "8psk:sps=10,rolloff=0.35",
    "qam16",
    "ofdm:fft=128,prefix=16,carriers=96",
]
SCENES = {"fm_video": -12, "nxdn": -12, "nr_full": -21, "dvbs2": -21}


def main() -> None:
    parser = recordings_parser(__doc__)
    parser.add_argument("--frames", type=int, default=24)
    arguments = parser.parse_args()
    for soi in SOIS:
        row(f"{soi}: log-BER", *METHODS, "general at -18 dB", "auto at -18 dB")
        for folder in interferers(arguments.recordings):
            found = compare(soi, folder / "test", METHODS, frames=arguments.frames, field=True)
            bers = [ber_cell(point) for point in found.points if point.sinr_db == -18]
            row(folder.name, *(f"{one.scores.log_ber:.2f}" for one in found.methods), *bers[-2:])

    row("BER: none, auto", *(f"{name}, {sinr_db} dB" for name, sinr_db in SCENES.items()))
    for soi in OTHERS:
        cells = []
        for name, sinr_db in SCENES.items():
            test = arguments.recordings / name / "test"
            found = compare(soi, test, ["none", "auto"], (sinr_db,), 4 * arguments.frames, True)
            cells.append(", ".join(map(ber_cell, found.points)))
        row(soi, *cells)


if __name__ == "__main__":
    main()
