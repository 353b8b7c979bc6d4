"""MATLAB and Octave files up to version 7, with one complex vector in them."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from rfsep.errors import RfsepError
from rfsep.recordings.recording import Part, Recording

RATE_NAMES = ("fs", "sample_rate", "samplerate", "samp_rate")


def read_matlab(path: Path) -> Recording:
    with path.open("rb") as file:
        arrays = {k: v for k, v in loadmat(file).items() if isinstance(v, np.ndarray)}
    signals = {k: v for k, v in arrays.items() if v.dtype.kind == "c" and v.size > 1}
    samples = next(iter(signals.values()), np.empty(0))
    if len(signals) != 1 or samples.size not in samples.shape:
        found = ", ".join(f"{name} {one.shape}" for name, one in signals.items()) or "none"
        raise RfsepError(
            f"{path} is a MATLAB file, which must hold one complex vector, but has: {found}. "
            "Save the samples alone, as with save('iq.mat', 'iq', 'fs')"
        )
    rates = [v.item() for k, v in arrays.items() if k.lower() in RATE_NAMES and v.size == 1]
    rate = float(rates[0]) if rates and isinstance(rates[0], int | float) else None
    return Recording(str(path), [Part.of(samples.ravel())], rate, None, (path,))
