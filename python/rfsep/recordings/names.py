"""The rate and frequency that recording programs put in a file's name, or beside it."""

import re
from pathlib import Path

PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}
NUMBER = r"(?<![^_ -])(\d+(?:\.\d+)?)"


def rate_and_frequency(path: Path) -> tuple[float | None, float | None]:
    """In Hz, from the conventions of Gqrx, rtl_433, SDR++, SDR#, URH and PortaPack."""
    if gqrx := re.fullmatch(r"gqrx_\d+_\d+_(\d+)_(\d+)_fc", path.stem):
        return float(gqrx[2]), float(gqrx[1])
    # Alone, a bare 250k might count samples.
    if rtl_433 := re.search(rf"{NUMBER}M_{NUMBER}k(?![^_])", path.stem):
        return float(rtl_433[2]) * 1e3, round(float(rtl_433[1]) * 1e6, 3)
    for note in (path.with_suffix(".TXT"), path.with_suffix(".txt")):
        if path.suffix.lower() in (".c16", ".c8") and note.is_file():
            fields = dict(re.findall(rb"(\w+) *= *(\d+)\s", note.read_bytes()[:4096] + b"\n"))
            rate, frequency = (
                float(fields.get(k, 0)) for k in (b"sample_rate", b"center_frequency")
            )
            return rate or None, frequency or None
    return _with_unit(path.stem, "sps"), _with_unit(path.stem, "hz")


def _with_unit(stem: str, unit: str) -> float | None:
    """The first, unless it follows a number and an underscore, as URH's 433_92MHz does."""
    found = re.search(rf"{NUMBER}([kmg]?){unit}(?![^_ -])", stem.lower())
    if not found or (found[2] and re.search(r"(?<![^-])\d+_$", stem[: found.start()])):
        return None
    return round(float(found[1]) * PREFIXES[found[2]], 3) or None
