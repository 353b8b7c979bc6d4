import json
import tarfile

import h5py
import numpy as np
import pytest
import soundfile
from gnuradio import blocks, gr

from graphs import source
from rfsep.arrays import power
from rfsep.dsp.tones import tone
from rfsep.errors import RfsepError
from rfsep.recordings import open_recording

# Eighths of full scale, which every type holds exactly.
PAIRS = np.random.default_rng(0).integers(-8, 8, (3000, 2)) / 8
SAMPLES = PAIRS.view(complex).ravel().astype(np.complex64)


def stored(dtype):
    dtype = np.dtype(dtype)
    scale = 1 if dtype.kind == "f" else 2 ** (8 * dtype.itemsize - 1)
    return ((PAIRS + (dtype.kind == "u")) * scale).astype(dtype).tobytes()


def sigmf_pair(folder, data, datatype="cf32_le", captures=({"core:sample_start": 0},), **more):
    metadata = {"core:datatype": datatype, "core:sample_rate": 1e6, "core:version": "1.2.0"}
    metadata |= {f"core:{key}": value for key, value in more.items()}
    text = json.dumps({"global": metadata, "captures": captures, "annotations": []})
    (folder / "rec.v2.sigmf-meta").write_text(text)
    (folder / "rec.v2.sigmf-data").write_bytes(data)
    return folder / "rec.v2"


def assert_reads(*arguments):
    recording = open_recording(*arguments)
    np.testing.assert_array_equal(recording.read(), SAMPLES)
    np.testing.assert_array_equal(recording.read(995, 1010), SAMPLES[995:2005])
    return recording


@pytest.mark.parametrize(
    ("extension", "dtype"),
    [
        *[(name, "<f4") for name in ("cf32", "CFILE", "fc32", "raw", "complex")],
        *[("cf64", "<f8"), ("cs16", "<i2"), ("Sc16", "<i2"), ("complex32s", "<i2")],
        *[("cs8", "i1"), ("complex16s", "i1"), ("cu8", "u1"), ("complex16u", "u1")],
    ],
)
def test_raw(tmp_path, extension, dtype):
    (path := tmp_path / f'l\'été "1".{extension}').write_bytes(stored(dtype))
    assert_reads(path)


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("kind", ["f64", "f32", "i32", "i16", "u32", "u16", "i8", "u8"])
def test_every_sigmf_type(tmp_path, kind, order):
    dtype = f"{'<' if order == 'le' else '>'}{kind[0]}{int(kind[1:]) // 8}"
    assert_reads(sigmf_pair(tmp_path, stored(dtype), f"c{kind}" + f"_{order}" * (kind[1:] != "8")))


def test_sigmf_under_each_of_its_names(tmp_path):
    bare = sigmf_pair(tmp_path, stored("<f4"))
    pair = sorted(tmp_path.iterdir())
    pair[1].write_text(pair[1].read_text(), "utf-8-sig")
    for name in (bare, *pair, tmp_path):
        assert assert_reads(name).sample_rate == 1e6
    with tarfile.open(tmp_path / "all.sigmf", "w") as archive:
        for file in pair:
            archive.add(file, f"rec/{file.name}")
    assert_reads(tmp_path / "all.sigmf")


def test_sigmf_captures_with_header_and_trailing_bytes(tmp_path):
    data = stored("<i2")
    captures = [{"core:sample_start": at, "core:header_bytes": 5} for at in (0, 1000)]
    body = b"head1" + data[:4000] + b"head2" + data[4000:] + b"end"
    recording = assert_reads(sigmf_pair(tmp_path, body, "ci16_le", captures, trailing_bytes=3))
    assert [part.length for part in recording.parts] == [1000, 2000]


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_wav(tmp_path, container, subtype):
    values = (PAIRS * 2**31).astype(np.int32) if "PCM" in subtype else PAIRS
    soundfile.write(tmp_path / "a.wav", values, 48_000, subtype, format=container)
    assert assert_reads(tmp_path / "a.wav").sample_rate == 48_000


@pytest.mark.parametrize("detached", [False, True])
def test_file_meta_sink_whatever_its_name(tmp_path, detached):
    path, graph = tmp_path / "a.cfile", gr.top_block()
    sink = blocks.file_meta_sink(8, str(path), 2e6, max_segment_size=1000, detached_header=detached)
    graph.connect(source(graph, SAMPLES), sink)
    graph.run()
    sink.close()
    assert assert_reads(path).sample_rate == 2e6


def test_stacks_and_pieces_that_never_span_two_frames(tmp_path, rng):
    frames = np.arange(1, 5)[:, None] * np.ones(500, complex)
    np.save(tmp_path / "a.npy", frames)
    np.save(tmp_path / "f.npy", np.asfortranarray(frames))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["dataset"] = frames
    for name in ("a.npy", "f.npy", "a.h5"):
        recording = open_recording(tmp_path / name)
        assert recording.is_stack
        levels = abs(np.stack([recording.piece(rng, 400) for _ in range(50)])) * 7.5**0.5
        assert set(levels.round(3).ravel()) == {1, 2, 3, 4}
        assert np.ptp(levels, axis=1).max() < 1e-5


def test_training_and_validation_share_no_samples(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(1, 100_001).astype(complex))
    training, validation = open_recording(tmp_path / "a.npy").split(1000)
    assert len(training) > 6 * len(validation) > 0
    assert sorted(np.r_[training.read(), validation.read()].real) == list(range(1, 100_001))


def test_resampling_is_right_wherever_it_is_read(tmp_path):
    tone(0.1, 30_000).tofile(tmp_path / "a.cf32")
    recording = open_recording(tmp_path / "a.cf32", sample_rate=2e6, resample_to=2.5e6)
    assert len(recording) == 37_500
    np.testing.assert_allclose(recording.read(20_001, 999), tone(0.08, 21_000)[20_001:], atol=1e-3)


def test_a_format_meant_for_another_file_misreads_nothing(tmp_path):
    for name, dtype in (("a.cfile", "<f4"), ("b.raw", "<i2"), ("c.cs8", "i1")):
        (tmp_path / name).write_bytes(stored(dtype))
    assert_reads(tmp_path / "a.cfile", "cs16")
    assert_reads(tmp_path / "b.raw", "cs16")
    with pytest.raises(RfsepError, match="its name says cs8"):
        open_recording(tmp_path / "c.cs8", "cs16")


@pytest.mark.parametrize("first", [0, 5000])
def test_sigmf_with_an_offset_and_a_late_first_capture(tmp_path, first):
    data, captures = stored("<f4"), [{"core:sample_start": first + 100, "core:header_bytes": 4}]
    assert_reads(
        sigmf_pair(tmp_path, data[:800] + b"head" + data[800:], captures=captures, offset=5000)
    )


BAD_FILES = {
    "a.dat": (stored("<f4"), "give --format"),
    "empty.cf32": (b"", "is empty"),
    "cut.cf32": (stored("<f4")[:-3], "truncated"),
    "integers.cfile": ((PAIRS * 300).astype("<i2").tobytes(), "does not hold cf32"),
    "lonely.sigmf-data": (stored("<f4"), "other half"),
    "lonely.sigmf-meta": (b'{"global": {"core:datatype": "cf32_le"}}', "other half"),
    "text.sigmf-meta": (b"{,}", "not valid JSON"),
    "list.sigmf-meta": (b"[]", "damaged"),
    "text.wav": (b"hello", "does not begin"),
    "huge.wav": (b"RIFF\0\0\0\0WAVEdata\0\0\0\x70", "truncated"),
    "huge.npy": (
        b"\x93NUMPY\1\0F\0"
        + b"{'descr':'<c8','fortran_order':False,'shape':(10000000000000,)}".ljust(70),
        "truncated",
    ),
    "truth.pkl": (b"\x80\x04", "never opened"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_refused_with_the_cause(tmp_path, name):
    contents, cause = BAD_FILES[name]
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(RfsepError, match=cause):
        open_recording(tmp_path / name)


@pytest.mark.parametrize("rate", [float("nan"), "2e6"])
def test_a_sample_rate_that_is_no_number(tmp_path, rate):
    with pytest.raises(RfsepError, match="core:sample_rate must be"):
        open_recording(sigmf_pair(tmp_path, stored("<f4"), sample_rate=rate))


def test_real_samples_and_objects_are_refused(tmp_path):
    np.save(tmp_path / "real.npy", np.ones(9))
    np.save(tmp_path / "objects.npy", np.array([{}]))
    soundfile.write(tmp_path / "mono.wav", np.zeros(9), 8000)
    sigmf_pair(tmp_path, bytes(8), "rf32_le")
    causes = {"real.npy": "complex", "objects.npy": "numbers", "mono.wav": "two", "rec.v2": "real"}
    for name, cause in causes.items():
        with pytest.raises(RfsepError, match=cause):
            open_recording(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "format", "count"),
    [
        ("rtlsdr_868.625M_2M4_issue48.cu8", None, 102_400),
        ("esaver.complex16s", None, 299_046),
        ("dot11n_65mbps.dat", "cs16", 16_080),
        ("BLE_124B.dat", "cf32", 16_000),
        ("NXDN48_IQ.wav", None, 566_400),
        ("20171127T104156Z_77500_HB9RYZ_iq.wav", None, 353_792),
        ("dmr_call_48k", None, 81_600),
    ],
)
def test_real_captures_read_whole(shared, name, format, count):
    samples = open_recording(shared / "formats" / name, format).read()
    assert len(samples) == count
    assert 1e-7 < power(samples) < 2
