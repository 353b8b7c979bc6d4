import numpy as np
import onnx
import pytest

from rfsep.emitters.sources import Generated
from rfsep.separators import separate
from rfsep.separators.catalogue import NAMES, shipped
from rfsep.separators.onnx_model import read_info
from rfsep.waveforms import FRAME, WAVEFORMS
from signals import ber, mse_db, noise, separator_for, transmission, wideband_fm

both = pytest.mark.parametrize("soi", ["qpsk", "ofdm"])
ours = pytest.mark.parametrize("name", ["general", "fast"])

# Each has a float kernel at opset 18 in ONNX Runtime's list for the CUDA provider.
CUDA_OPERATORS = {
    "Abs",
    "Add",
    "AveragePool",
    "BatchNormalization",
    "Cast",
    "Clip",
    "Concat",
    "Constant",
    "ConstantOfShape",
    "Conv",
    "ConvTranspose",
    "Div",
    "Gather",
    "Gemm",
    "Identity",
    "Log",
    "MatMul",
    "Max",
    "MaxPool",
    "Min",
    "Mod",
    "Mul",
    "Pad",
    "Reciprocal",
    "ReduceMean",
    "ReduceSum",
    "Relu",
    "Reshape",
    "Resize",
    "Shape",
    "Sigmoid",
    "Slice",
    "Split",
    "Sqrt",
    "Sub",
    "Tanh",
    "Transpose",
    "Unsqueeze",
}


def test_all_are_there_small_and_trained_on_generated_emitters_only():
    assert len(shipped()) == 2 * len(NAMES) + 2
    assert sum(path.stat().st_size for _, path in shipped()) < 30e6
    for _, path in shipped():
        assert not read_info(path).trained_on
        assert {node.op_type for node in onnx.load(path).graph.node} <= CUDA_OPERATORS


@both
@ours
def test_beats_lmmse_under_a_constant_envelope(name, soi):
    truth, bits = transmission(soi, 2 * FRAME)
    mixture = truth + wideband_fm(len(truth), 18)
    network, linear = (
        ber(separate(separator_for(m, soi), mixture)[1], bits) for m in (name, "lmmse")
    )
    assert network < linear / (20 if soi == "qpsk" else 2)


@pytest.mark.parametrize(
    ("name", "soi", "gain_db"),
    [("unet", "qpsk", 1.3), ("unet", "ofdm", 2.2), ("wavenet", "qpsk", 3), ("wavenet", "ofdm", 3)],
)
def test_the_papers_networks_beat_silence(name, soi, gain_db):
    truth = transmission(soi, FRAME)[0]
    estimate = separate(separator_for(name, soi), truth + wideband_fm(FRAME, 9))[0]
    assert mse_db(estimate, truth) < mse_db(0, truth) - gain_db


@both
@ours
@pytest.mark.parametrize("level_db", [-300, -30, -20])
def test_a_clean_signal_is_left_alone(name, soi, level_db):
    truth, bits = transmission(soi, FRAME + 1234)
    estimate, llr = separate(separator_for(name, soi), truth + noise(len(truth), level_db))
    assert ber(llr, bits) == 0
    assert mse_db(estimate[:FRAME], truth[:FRAME]) < -30


@both
@ours
def test_llrs_are_calibrated(name, soi):
    rng, scenes, length = np.random.default_rng(5), 200, 5120
    interference = np.stack([Generated("any", None)(rng, length) for _ in range(scenes)])
    bits = rng.integers(2, size=(scenes, WAVEFORMS[soi].bit_count(length)))
    levels = 10 ** (rng.uniform(0, 24, (scenes, 1)) / 20)
    mixture = WAVEFORMS[soi].modulate(bits) + levels * interference
    llr = separate(separator_for(name, soi), mixture)[1]
    for low, high in ((0.5, 1.5), (1.5, 3), (3, 5)):
        chosen = (abs(llr) > low) & (abs(llr) < high)
        predicted = np.mean(1 / (1 + np.exp(abs(llr[chosen]))))
        assert 0.6 * predicted < ber(llr[chosen], bits[chosen]) < 1.3 * predicted


@both
def test_the_default_model_is_not_confident_about_noise(soi):
    assert np.mean(abs(separate(separator_for("general", soi), noise(FRAME))[1]) > 5) < 0.01
