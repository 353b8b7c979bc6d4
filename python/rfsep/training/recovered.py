"""The interferer, from a capture in which the SOI is on: receive that, and subtract it."""

import logging
from dataclasses import replace

import numpy as np

from rfsep.arrays import Samples, decibels, power
from rfsep.errors import RfsepError
from rfsep.receiver import Receiver, Reception
from rfsep.recordings import Recording
from rfsep.recordings.recording import Part
from rfsep.separators import open_separator
from rfsep.waveforms import Waveform
from rfsep.waveforms.noise import error_probability

log = logging.getLogger(__name__)

BLOCK = 2560  # samples that are kept or left out together
SURE_BER = 0.03  # that a block's LLRs may predict; its soft decisions then leave a tenth of the SOI
MOST_SAMPLES = 1 << 25  # that are kept, in memory


def interferer_in(capture: Recording, waveform: Waveform | None, shortest: int) -> Recording:
    """Its unbroken runs of at least `shortest` samples, as the receiver has corrected them."""
    if waveform is None:
        raise RfsepError("--mixture needs the SOI's waveform, to receive it by")
    receiver, kept = Receiver(open_separator("auto", waveform)), 0
    runs: list[list[Samples]] = [[]]
    for reception in receiver.run(capture.chunks()):
        if reception.acquired:
            runs.append([])
        for block in _sure_blocks(reception):
            if block is None:
                runs.append([])
            else:
                runs[-1].append(block)
                kept += len(block)
        if kept > MOST_SAMPLES:
            break
    if not any(runs):
        cause = (
            receiver.diagnosis(capture.sample_rate or 0)
            if len(runs) == 1
            else "its SINR is too low"
        )
        raise RfsepError(f"no {waveform.name} could be taken out of {capture.name}: {cause}")
    joined = [np.concatenate(run) for run in runs if sum(map(len, run)) >= shortest]
    if not joined:
        raise RfsepError(
            f"the SOI in {capture.name} is never decoded for {shortest:,} samples on end"
        )
    sinr_db = decibels(waveform.power / power(np.concatenate(joined)))
    log.info("Took the SOI out of %d samples, at %.0f dB SINR", sum(map(len, joined)), sinr_db)
    return replace(capture, parts=[Part.of(samples) for samples in joined], is_stack=False)


def _sure_blocks(reception: Reception) -> list[Samples | None]:
    count = -(-len(reception.estimate) // BLOCK)
    blocks = np.array_split(reception.mixture - reception.estimate, count)
    doubts = np.array_split(error_probability(reception.symbol_llr), count)
    return [
        one if doubt.mean() < SURE_BER else None for one, doubt in zip(blocks, doubts, strict=True)
    ]
