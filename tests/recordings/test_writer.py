import numpy as np
import pytest
import sigmf

from rfsep.recordings import open_recording, sample_writer
from signals import noise


@pytest.mark.parametrize("name", ["a.sigmf-data", "a", "a.cf32", "a.cf64", "a.npy"])
def test_what_is_written_reads_back(tmp_path, name):
    samples = noise(1000)
    with sample_writer(tmp_path / name) as write:
        write(samples[:300])
        assert all(file.name.startswith(".") for file in tmp_path.iterdir())
        write(samples[300:])
    np.testing.assert_array_equal(open_recording(tmp_path / name).read(), samples)


def test_sigmf_output_is_valid_and_keeps_rate_and_frequency(tmp_path):
    with sample_writer(tmp_path / "a.sigmf-meta", 2e6, 915e6) as write:
        write(noise(10))
    handle = sigmf.fromfile(tmp_path / "a")
    handle.validate()
    assert handle.get_global_field("core:sample_rate") == 2e6
    assert handle.get_captures()[0]["core:frequency"] == 915e6


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a.cf32").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), sample_writer(path) as write:
        write(noise(10))
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
