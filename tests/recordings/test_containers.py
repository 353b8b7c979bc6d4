"""Files as recording programs really leave them."""

import gzip
import io
import json
import struct
import tarfile
import zipfile

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr
from scipy.io import savemat

from graphs import source, tag
from rfsep.errors import RfsepError
from rfsep.recordings import open_recording

SHORTS = np.random.default_rng(0).integers(-9000, 9000, 6000).astype("<i2")
SAMPLES = (SHORTS / 2**15).astype("f").view("F")
META = {"global": {"core:datatype": "ci16_le", "core:sample_rate": 2e6}, "captures": []}


def wav_header(claimed):
    form = b"fmt " + struct.pack("<IHHIIHH", 16, 1, 2, 48_000, 192_000, 4, 16)
    return b"RIFF\0\0\0\0WAVE" + form + b"data" + struct.pack("<I", claimed)


def tar(members, mode="w"):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as archive:
        for name, data in members.items():
            (info := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


@pytest.mark.parametrize(
    ("claimed", "tail", "warned"),
    [
        (6000, b"", True),
        (24_000, b"", True),
        (0, b"\1\2", True),
        (12_000, bytes(4096), True),
        (12_000, b"LIST\4\0\0\0INFO", False),
        (12_000, b"odd \3\0\0\0abc", False),
    ],
)
def test_a_wav_gives_its_samples_whatever_its_header_claims(
    tmp_path, caplog, claimed, tail, warned
):
    (tmp_path / "a.wav").write_bytes(wav_header(claimed) + SHORTS.tobytes() + tail)
    np.testing.assert_array_equal(open_recording(tmp_path / "a.wav").read(), SAMPLES)
    assert caplog.text.count("misstates") == warned


def test_a_wav_whose_length_wrapped(tmp_path):
    with (path := tmp_path / "baseband_433920000Hz_12-00-00_01-02-2026.wav").open("wb") as file:
        file.write(wav_header(12_000))
        file.seek(1 << 32, 1)
        file.write(SHORTS.tobytes())
    recording = open_recording(path)
    np.testing.assert_array_equal(recording.read(1 << 30), SAMPLES)
    assert recording.frequency_hz == 433.92e6


def containers():
    pair = {"a/a.sigmf-meta": json.dumps(META).encode(), "a/a.sigmf-data": SHORTS.tobytes()}
    savemat(matlab := io.BytesIO(), {"iq": SAMPLES, "Fs": 2e6}, do_compression=True)
    with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in pair.items():
            archive.writestr(name, data)
    sdriq = struct.pack("<IQQIII", 2_000_000, 433_920_000, 0, 24, 0, 0)
    return {
        "a.mat": matlab.getvalue(),
        "a.sdriq": sdriq + (SHORTS.astype("<i4") << 8).tobytes(),
        "a.sigmf.gz": tar(pair, "w:gz"),
        "a.sigmf.xz": tar(pair, "w:xz"),
        "a.sigmf.zip": zipped.getvalue(),
    }


@pytest.mark.parametrize("name", containers())
@pytest.mark.parametrize("disguised", [False, True])
def test_containers_are_read_under_any_name_and_format(tmp_path, name, disguised):
    (path := tmp_path / ("a.cs16" if disguised else name)).write_bytes(containers()[name])
    recording = open_recording(path, "cs16")
    np.testing.assert_array_equal(recording.read(), SAMPLES)
    assert recording.sample_rate == 2e6


@pytest.mark.parametrize(
    ("contents", "named"),
    [
        (tar({"a.xml": b"<RS_IQ_TAR_FileFormat/>", "a.complex.1ch.int16": b"1234"}), "iq-tar"),
        (gzip.compress(SHORTS.tobytes()), "gzip format"),
        (b"MATLAB 7.3 MAT-file".ljust(1024), "-v7"),
        (b"BLUEEEEIEEEI".ljust(1024, b"\0"), "MIDAS BLUE"),
        (b"fLaC".ljust(1024, b"\0"), "FLAC"),
        (b"I,Q\r\n" + b"0.25,-0.5\r\n" * 99, "text format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_containers_are_refused_by_name(tmp_path, contents, named):
    (tmp_path / "a.cs8").write_bytes(contents)
    with pytest.raises(RfsepError, match=named):
        open_recording(tmp_path / "a.cs8", "cs8")


def test_a_collection_says_what_to_give(tmp_path):
    (tmp_path / "a.sigmf-collection").write_text('{"collection": {}}')
    with pytest.raises(RfsepError, match="SigMF collection"):
        open_recording(tmp_path / "a.sigmf-collection")


@pytest.mark.parametrize(
    ("name", "rate", "frequency"),
    [
        ("g001_433.92M_2000k.cs16", 2e6, 433.92e6),
        ("BBD_0001.C16", 5e5, 868e6),
        ("baseband_145800000Hz_12-00-00.cs16", None, 145.8e6),
        ("RTL-20260101_120000-433_92MHz-1MSps.cs16", 1e6, None),
        ("first_100k.cs16", None, None),
    ],
)
def test_rate_and_frequency_from_a_recorders_names(tmp_path, name, rate, frequency):
    (tmp_path / "BBD_0001.TXT").write_text("sample_rate=500000\r\ncenter_frequency=868000000")
    SHORTS.tofile(tmp_path / name)
    recording = open_recording(tmp_path / name)
    assert (recording.sample_rate, recording.frequency_hz) == (rate, frequency)
    assert open_recording(tmp_path / name, sample_rate=7e6).sample_rate == 7e6


@pytest.mark.parametrize("detached", [False, True])
def test_a_file_meta_sink_is_split_at_overflows_and_retunes(tmp_path, detached):
    path, graph = tmp_path / "a.dat", gr.top_block()
    sink = blocks.file_meta_sink(8, str(path), 2e6, max_segment_size=400, detached_header=detached)
    later = pmt.make_tuple(pmt.from_uint64(5), pmt.from_double(0.5))
    tags = [tag(0, "rx_freq", 915e6), tag(500, "other"), tag(1000, "rx_time", later)]
    tags += [tag(2000, "rx_rate", 1e6), tag(2000, "rx_freq", 433e6)]
    graph.connect(source(graph, SAMPLES, tags), sink)
    graph.run()
    sink.close()
    with pytest.raises(RfsepError, match="1,000,000 and 2,000,000 Hz"):
        open_recording(path)
    recording = open_recording(path, resample_to=1e6)
    assert recording.captures == {0: 915e6, 500: 915e6, 1000: 433e6}
    np.testing.assert_array_equal(recording.read(1000), SAMPLES[2000:])
