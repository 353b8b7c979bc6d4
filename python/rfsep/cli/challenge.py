"""Run the RF Challenge's eight mixtures from its dataset folder, beside the published scores.

In a method, {soi}, {name} and {train} stand for each mixture's waveform, interferer and training
set: lmmse-block:{train}, or models/{name}-{soi}.onnx.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rfsep.cli import main, options
from rfsep.cli.ab import compare
from rfsep.errors import RfsepError
from rfsep.evaluation.challenge import PUBLISHED, Case
from rfsep.evaluation.results import Settings
from rfsep.evaluation.scores import SINRS_DB
from rfsep.evaluation.tables import table


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET", help="the folder that holds testset1_frame")
    add("--out", required=True, type=Path, metavar="DIR")
    options.add_methods(parser, "auto")
    add("--submit", metavar="ID", help="instead, separate its test mixtures into submission files")
    options.add_frames(parser)
    options.add_seed(parser)
    options.add_device(parser)


def run(arguments: Namespace) -> int:
    methods = list(dict.fromkeys(arguments.method or ["auto"]))
    cases = [Case(arguments.dataset, *key) for key in PUBLISHED]
    if arguments.submit:
        return _submit(cases, methods, arguments)
    rows = [["mixture", *methods, "paper's LMMSE", "UNet", "WaveNet"]]
    for case, test_set in [(case, case.test_set) for case in cases]:
        names = [case.method(method) for method in methods]
        compared = list(dict.fromkeys(["none", *names]))
        settings = Settings(
            case.soi, [str(test_set)], compared, [*SINRS_DB], arguments.frames, arguments.seed
        )
        out = arguments.out / f"{case.soi}-{case.interferer}"
        _, summary = compare(settings, out, arguments.device, arguments.command, overwrite=False)
        ours = {one.method: one.scores.mse_db for one in summary.methods}
        scores = *(ours[name] for name in names), *PUBLISHED[case.soi, case.interferer]
        rows.append([f"{case.soi} {case.interferer}", *(f"{score:.1f}" for score in scores)])
    print(f"MSE score in dB, lower is better. The last three are as published.\n\n{table(rows)}")
    return 0


def _submit(cases: list[Case], methods: list[str], arguments: Namespace) -> int:
    if len(methods) > 1:
        raise RfsepError("a submission is made by one --method")
    jobs = [(case, *names) for case in cases for names in case.submissions(arguments.submit)]
    if not jobs:
        raise RfsepError(f"{arguments.dataset} holds no *_testmixture_*.npy files")
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    for case, mixtures, soi_name, bits_name in jobs:
        files = str(mixtures.resolve()), str(out / soi_name), f"--bits={out / bits_name}"
        choices = (
            f"--soi={case.soi}",
            f"--method={case.method(methods[0])}",
            f"--device={arguments.device}",
        )
        if status := main(["separate", *files, *choices, "--no-check-sync"]):
            return status
    return 0
