"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress

METHODS = (
    "auto[:MODEL], none, lmmse, lmmse:REC, lmmse-block:REC, general, fast, unet, wavenet, "
    "a model's path, torch:MODEL, or FILE.py:CLASS"
)


def add_soi(parser: ArgumentParser, recordings: bool = True) -> None:
    also = "; or a recording, where the SOI's format is unknown" if recordings else ""
    parser.add_argument(
        "--soi",
        default="qpsk",
        help="the signal of interest: qpsk (default), ofdm, or a description such as "
        f"bpsk:sps=4.8,rolloff=0.35,differential=1 or ofdm:fft=128,prefix=16,carriers=96{also}",
    )


def add_method(parser: ArgumentParser) -> None:
    parser.add_argument("--method", default="auto", help=f"{METHODS} (default: auto)")


def add_methods(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--method", action="append", help=f"{METHODS}; repeat for each (default: {default})"
    )


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")


def add_interference(parser: ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "--interference",
        required=required,
        action="extend",
        nargs="+",
        metavar="REC",
        help="files or folders of one interferer, or gen:FAMILY[:VARIANT] for a generated one",
    )


def add_reading(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        help="sample type of raw files whose name does not say: cf32, cf64, cs16, cu16, cs8, cu8",
    )
    parser.add_argument(
        "--rate",
        type=_hertz,
        metavar="HZ",
        help="sample rate of files that state none; it overrules that of a capture to be cleaned",
    )
    parser.add_argument(
        "--resample",
        type=_hertz,
        metavar="HZ",
        help="resample recordings to this rate, the SOI's own",
    )


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=int, default=0, help="for the data and the excerpts (default: 0)"
    )


def add_frames(parser: ArgumentParser) -> None:
    parser.add_argument("--frames", type=int, default=100, help="at each SINR (default: 100)")


def add_sinr(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sinr",
        type=_sinrs,
        default="-30:0:3",
        metavar="DB",
        help="FIRST:LAST:STEP or a list with commas, as in --sinr=-30:0:3 (the default)",
    )


def _sinrs(text: str) -> list[float]:
    try:
        if ":" not in text:
            return sorted({float(value) for value in text.split(",")})
        first, last, step = map(float, text.split(":"))
        count = int((last - first) / step + 1e-9) + 1
    except (ValueError, ArithmeticError):
        count = 0
    if not 0 < count <= 1000:
        raise ArgumentTypeError(f"{text!r} is not like -30:0:3 or -18,-12, with 1 to 1,000 points")
    return sorted(round(first + step * index, 3) for index in range(count))


def _hertz(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= 1e12:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a rate in Hz, such as 2.4e6")
