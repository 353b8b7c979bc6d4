"""Our network against the paper's two at several sizes, each trained afresh for the same time."""

import tempfile
from pathlib import Path

from common import compare, recordings_parser, rfsep, row

ARCHITECTURES = {
    "folded": 8,  # mixtures a step
    "wavenet:channels=8,layers=8": 2,
    "wavenet:channels=16,layers=8": 2,
    "wavenet:channels=32,layers=8": 2,
    "unet:channels=8,dropout=0": 4,
    "unet:channels=16,dropout=0": 4,
    "unet:channels=32,dropout=0": 4,
    "unet:channels=64,dropout=0": 2,
}


def main() -> None:
    parser = recordings_parser(__doc__)
    parser.add_argument("interferer", help="one of its folders")
    parser.add_argument("--minutes", default=1)
    arguments = parser.parse_args()
    folder = arguments.recordings / arguments.interferer
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model.onnx"
        for architecture, batch in ARCHITECTURES.items():
            options = f"--arch={architecture}", f"--batch={batch}", f"--minutes={arguments.minutes}"
            rfsep("train", "--interference", folder / "train", *options, "--out", model)
            (result,) = compare("qpsk", folder / "test", [str(model)], frames=20).methods
            row(folder.name, architecture, f"{result.scores.mse_db:.1f}")


if __name__ == "__main__":
    main()
