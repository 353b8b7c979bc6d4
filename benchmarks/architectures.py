"""The paper's networks and the entrants' additions, each trained afresh for the same time.

Each is trained once, on equal parts of both interferers. Models that are in --models are kept.
"""

from pathlib import Path

from common import compare, recordings_parser, rfsep, row

from rfsep.emitters.parts import normalised
from rfsep.recordings import open_recording

INTERFERERS = ("fm_video", "nr_full")
WAVENET, UNET = "--arch=wavenet:channels=32,layers=10", "--arch=unet:channels=64,dropout=0,taper=1"
NETWORKS = {
    "wavenet": [WAVENET],
    "wavenet-head": [f"{WAVENET},head=1"],
    "wavenet-learn-dilation": [f"{WAVENET},learn_dilation=1"],
    "wavenet-adam-mse": [WAVENET, "--optimiser=adam", "--loss=mse"],
    "unet": [UNET],
    "unet-attention": [f"{UNET},attention=1"],
    "demucs": ["--arch=demucs:channels=64,levels=2"],
}
SHARED = "--batch=4", "--crop=2560", "--learning-rate=0.003"


def training_files(recordings: Path, folder: Path) -> list[Path]:
    """Of equal length and power, and with no sample rate to disagree on."""
    parts = {name: open_recording(recordings / name / "train").read() for name in INTERFERERS}
    for name, samples in parts.items():
        normalised(samples[: min(map(len, parts.values()))]).tofile(folder / f"{name}.cf32")
    return [folder / f"{name}.cf32" for name in parts]


def main() -> None:
    parser = recordings_parser(__doc__)
    parser.add_argument("--minutes", default=10)
    parser.add_argument("--models", type=Path, default=Path("architectures"))
    parser.add_argument("--train-only", action="store_true")
    arguments = parser.parse_args()
    arguments.models.mkdir(exist_ok=True)
    data = "--interference", *training_files(arguments.recordings, arguments.models)
    models = {name: arguments.models / f"{name}.onnx" for name in NETWORKS}
    for name, model in models.items():
        if not model.exists():
            options = *NETWORKS[name], *SHARED, f"--minutes={arguments.minutes}"
            rfsep("train", *data, *options, "--out", model)
    if arguments.train_only:
        return
    row("Method", *(f"{name}: log-BER | MS/s" for name in INTERFERERS))
    for name, method in (models | {name: name for name in ("lmmse", "general", "auto")}).items():
        cells = []
        for interferer in INTERFERERS:
            test = arguments.recordings / interferer / "test"
            (found,) = compare("qpsk", test, [str(method)], frames=8, field=True).methods
            cells += [f"{found.scores.log_ber:.2f}", f"{found.megasamples_per_second:.2f}"]
        row(name, *cells)


if __name__ == "__main__":
    main()
