"""What rfsep train gains from a capture with the SOI on, against one of the interferer alone."""

import tempfile
from pathlib import Path

from common import compare, recordings_parser, rfsep, row
from reception import Scene

from rfsep.dsp.tones import tone

SINR_DB = -10


def main() -> None:
    parser = recordings_parser(__doc__)
    parser.add_argument("--steps", type=int, default=1500)
    arguments = parser.parse_args()
    video = arguments.recordings / "fm_video"
    scene = Scene("qpsk", video / "train", seed=0, windows=100)
    # The radio's tuning error moves both signals, so they stay as far apart as in the test.
    scene.interference = scene.interference * tone(scene.radio.cfo, scene.count)
    with tempfile.TemporaryDirectory() as scratch:
        scene.capture(SINR_DB, scene.radio).tofile(capture := Path(scratch, "capture.cf32"))
        methods = {"untrained": "general"}
        for option, data in (("--interference", video / "train"), ("--mixture", capture)):
            methods[option] = f"{scratch}/{len(methods)}.onnx"
            rfsep("train", option, data, f"--steps={arguments.steps}", "--out", methods[option])
        found = compare("qpsk", video / "test", [*methods.values()], frames=48, field=True)
    for name, one in zip(methods, found.methods, strict=True):
        row(name, f"{one.scores.log_ber:.3f}")


if __name__ == "__main__":
    main()
