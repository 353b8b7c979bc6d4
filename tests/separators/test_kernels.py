"""The C++ kernels against the graphs and the array code that define them."""

import onnx
import pytest
from hypothesis import given, settings, strategies

from rfsep.arrays import power
from rfsep.errors import RfsepError
from rfsep.networks.export import export_model
from rfsep.networks.model import build_model
from rfsep.separators import lmmse, open_separator
from rfsep.separators.base import Place
from rfsep.separators.catalogue import model_path, shipped
from rfsep.separators.onnx_model import open_model, read_info
from rfsep.waveforms import get_waveform
from rfsep.waveforms.band import Band
from signals import noise, transmission, wideband_fm


def mixture(soi, length, sinr_db=-15):
    sent = transmission(soi, length + 5000)[0][:length]
    return (sent + wideband_fm(length, -sinr_db) + noise(length, -20))[None]


def assert_close(found, expected, within_db=-70):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        assert power(ours - theirs) <= 10 ** (within_db / 10) * power(theirs)


def both_ways(method, soi):
    ours, graph = open_separator(method, soi, "cpu"), open_separator(method, soi, "cpu")
    assert ours._kernels
    graph._kernels = None
    return ours, graph


def test_they_run_each_shipped_model_of_ours():
    for _, path in shipped():
        info = read_info(path)
        if info.architecture not in ("unet", "wavenet"):
            waveform = (
                None if info.architecture == "band" else info.waveform or get_waveform("qpsk")
            )
            assert open_model(path, waveform, "cpu")._kernels, path


@pytest.mark.parametrize("soi", ["qpsk", "ofdm"])
@pytest.mark.parametrize("method", ["general", "fast"])
def test_a_folded_network(method, soi, each_width):
    ours, graph = both_ways(method, soi)
    for length in (ours.granule, 27 * ours.granule):
        samples = mixture(soi, length)
        assert_close(ours.separate(samples), graph.separate(samples))


@pytest.mark.parametrize(
    ("soi", "options"),
    [
        ("qpsk:sps=4", {"fold": 4, "channels": 7, "passes": 1, "layers": 6}),
        ("qpsk:sps=64", {"fold": 64, "channels": 5, "passes": 2, "layers": 3}),
        ("ofdm", {"fold": 80, "channels": 6, "passes": 3, "layers": 3}),
        ("ofdm:fft=32,prefix=8,carriers=21", {"fold": 10, "channels": 9, "sample_passes": 2}),
    ],
)
def test_a_folded_network_of_another_size(soi, options, tmp_path):
    import torch

    torch.manual_seed(0)
    model = build_model("folded", options, get_waveform(soi))
    for weights in model.network.parameters():
        weights.data += 0.05 * torch.randn_like(weights)
    export_model(model, tmp_path / "model.onnx")
    ours, graph = both_ways(tmp_path / "model.onnx", soi)
    samples = mixture(soi, 3 * ours.granule)
    assert_close(ours.separate(samples), graph.separate(samples))


@pytest.mark.parametrize("method", ["lmmse", "lmmse:gen:video:45"])
@pytest.mark.parametrize("soi", ["qpsk", "qpsk:sps=4", "ofdm", "ofdm:fft=64,prefix=0,carriers=11"])
def test_lmmse(method, soi, each_width, monkeypatch):
    ours = open_separator(method, soi)
    monkeypatch.setattr(lmmse, "has_kernels", lambda _: False)
    arrays, samples = open_separator(method, soi), mixture(soi, 2 * lmmse.SEGMENT)
    # NumPy's steps are of several symbols, so its filter from a recording is a little longer.
    is_longer = ":" in method and soi.startswith("qpsk")
    assert_close(ours.separate(samples), arrays.separate(samples), -20 if is_longer else -70)


@pytest.mark.parametrize(
    "soi",
    [
        "bpsk:sps=2",
        "8psk:sps=6.4,rolloff=0.25",
        "qam16:sps=50",
        "ofdm:fft=128,prefix=16,carriers=96",
        "ofdm:fft=600,prefix=7,carriers=301",
    ],
)
def test_the_unrolled_detector(soi, each_width):
    ours, graph = both_ways("general", soi)
    samples = mixture(soi, 9000, -9)

    @settings(max_examples=4)
    @given(strategies.integers(0, 1000), strategies.integers(100, 500))
    def check(start, steps):
        window, place = samples[:, start : start + 16 * steps], Place(start)
        assert_close(ours.separate_at(window, place), graph.separate_at(window, place), -55)

    check()


@pytest.mark.parametrize("band", [Band(0.1), Band(0.45, 0.02), Band(0.001, -0.3)])
@pytest.mark.parametrize("length", [16, 7696])
def test_the_cancellers_passes(band, length, each_width):
    ours, graph = (open_model(model_path("general", "band"), None, "cpu") for _ in range(2))
    graph._kernels, samples = None, mixture("qpsk", length)
    assert_close([ours.in_band(samples, band)], [graph.in_band(samples, band)], -55)


def test_an_edited_graph_is_run_as_it_stands(tmp_path):
    model = onnx.load(model_path("fast", "qpsk"))
    next(node for node in model.graph.node if node.op_type == "Sigmoid").op_type = "Relu"
    onnx.save(model, tmp_path / "edited.onnx")
    samples = mixture("qpsk", 5120)
    edited, plain = (
        open_separator(one, "qpsk").separate(samples).llr
        for one in (tmp_path / "edited.onnx", "fast")
    )
    assert power(edited - plain) > 1e-3 * power(plain)


@pytest.mark.parametrize(
    ("method", "soi"), [("fast", "qpsk"), ("lmmse", "ofdm"), ("general", "bpsk")]
)
def test_a_window_of_broken_steps_is_refused(method, soi):
    with pytest.raises(RfsepError, match="multiple of"):
        open_separator(method, soi, "cpu").separate(noise(1001)[None])
