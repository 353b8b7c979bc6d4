"""Our waveforms against GNU Radio's Constellation Modulator."""

import numpy as np
import pytest
from gnuradio import digital, rfsep

from graphs import run_block
from signals import mse_db, wideband_fm

DATA = np.random.default_rng(0).integers(256, size=4000, dtype=np.uint8)


def stock(constellation, differential, sps):
    """At unit power."""
    modulator = digital.generic_mod(constellation, differential, sps, True, 0.35, truncate=True)
    return run_block(modulator, DATA)[0].data / np.float32(
        np.mean(np.abs(constellation.points()) ** 2) ** 0.5
    )


@pytest.mark.parametrize(("name", "kind"), [("bpsk", "bpsk"), ("dqpsk", "qpsk")])
def test_differential_is_bit_for_bit_the_same(name, kind):
    theirs = stock(getattr(digital, f"constellation_{name}")().base(), True, 4)
    source = rfsep.soi_source(f"{kind}:sps=4,rolloff=0.35,differential=1", data="input")
    (ours,) = run_block(source, np.unpackbits(DATA))
    assert mse_db(ours.data[: len(theirs)], theirs) < -35


@pytest.mark.parametrize("differential", [False, True])
@pytest.mark.parametrize("name", ["bpsk", "qpsk", "dqpsk", "8psk", "16qam"])
def test_a_constellation_object_describes_its_link(name, differential):
    constellation = getattr(digital, f"constellation_{name}")().base()
    sent = stock(constellation, differential, 8)
    block = rfsep.separator(soi=rfsep.waveform(constellation, differential, 8, 0.35))
    _, bits = run_block(block, sent + wideband_fm(len(sent), 6), outputs=2)
    assert len(bits.data) > 7.9 * len(DATA)
    assert np.mean(bits.data != np.unpackbits(DATA)[: len(bits.data)]) < 2e-3
