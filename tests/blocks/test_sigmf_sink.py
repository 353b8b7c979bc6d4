import numpy as np
import pytest
from gnuradio import rfsep

from graphs import run_block
from rfsep.errors import RfsepError
from rfsep.recordings import open_recording
from signals import noise


def test_records_and_does_not_overwrite(tmp_path):
    path, samples = tmp_path / "a.sigmf-data", noise(300_001)
    run_block(rfsep.sigmf_sink(path, 2e6, 915e6), samples, outputs=0)
    recording = open_recording(path)
    np.testing.assert_array_equal(recording.read(), samples)
    assert (recording.sample_rate, recording.frequency_hz) == (2e6, 915e6)
    with pytest.raises(RfsepError, match="exists"):
        rfsep.sigmf_sink(path, 2e6)
