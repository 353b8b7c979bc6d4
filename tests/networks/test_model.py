import collections
import itertools
import sys
import types
import typing
import zipfile

import numpy as np
import pytest
import torch

from rfsep.arrays import NUMPY, interleaved
from rfsep.errors import RfsepError
from rfsep.networks.export import export_model
from rfsep.networks.model import build_model, load_model
from rfsep.networks.torch_separator import TorchSeparator
from rfsep.networks.wavenet import LearntDilation
from rfsep.separators import open_separator, separate
from rfsep.separators.linear import LinearStage
from rfsep.waveforms import WAVEFORMS
from signals import mse_db, noise, transmission

QPSK = WAVEFORMS["qpsk"]
SMALL = {
    "wavenet": {"channels": 8, "layers": 3},
    "wavenet:dilations": {"channels": 8, "layers": 3, "learn_dilation": 1},
    "wavenet:head": {"channels": 8, "layers": 3, "head": 1},
    "unet": {"channels": 8},
    "unet:attention": {"channels": 8, "attention": 1, "taper": 1, "dropout": 0},
    "demucs": {"channels": 4},
    "demucs:head": {"channels": 4, "levels": 2, "head": 1},
    "folded": {"channels": 16, "passes": 2, "layers": 2},
}


def shaken(architecture, waveform=QPSK):
    """With no layer left at zero, so that all of them matter."""
    torch.manual_seed(0)
    model = build_model(architecture.partition(":")[0], SMALL[architecture], waveform)
    for parameter in model.network.parameters():
        parameter.data += 0.03 * torch.randn_like(parameter)
    return model


def test_the_papers_sizes():
    wavenet = build_model("wavenet", {}, QPSK).info
    assert (wavenet.parameters, wavenet.context) == (3_964_674, 3069)
    assert build_model("unet", {}, QPSK).info.parameters == pytest.approx(4.2e6, rel=0.01)


@pytest.mark.parametrize(
    ("architecture", "soi"),
    [*zip(SMALL, itertools.cycle(["qpsk", "ofdm"])), *(("folded", s) for s in WAVEFORMS)],
)
def test_onnx_matches_torch_and_gives_its_weights_back(tmp_path, architecture, soi):
    model, path = shaken(architecture, WAVEFORMS[soi]), tmp_path / "m.onnx"
    export_model(model, path)
    mixture = transmission(soi, 10_001)[0] + noise(10_001, 6)
    expected = separate(TorchSeparator(model, WAVEFORMS[soi], "cpu"), mixture)[0]
    assert mse_db(expected, 0) > -40
    assert mse_db(separate(open_separator(path, soi), mixture)[0], expected) < -80
    torch.testing.assert_close(
        load_model(path).network.state_dict(), model.network.state_dict(), rtol=0, atol=0
    )


@pytest.mark.parametrize("architecture", ["wavenet", "wavenet:dilations", "unet:attention"])
def test_training_and_inference_compute_the_same(architecture):
    network, mixture = shaken(architecture).network.eval(), torch.randn(2, 640, 2)
    expected = network(mixture)[0]
    for module in network.train().modules():
        module.training &= not isinstance(module, torch.nn.BatchNorm1d)
    torch.testing.assert_close(network(mixture)[0], expected)


def test_a_learnt_dilation_finds_an_echos_delay():
    torch.manual_seed(0)
    layer = LearntDilation(1, 1, 8)
    x = torch.sin(0.2 * torch.arange(400.0))[None, None]
    layer.weight.data = torch.tensor([[[1.0, 0, 0]]])
    optimiser = torch.optim.Adam([layer.shift, layer.bias], 0.01)
    for _ in range(300):
        optimiser.zero_grad()
        (layer(x) - torch.sin(0.2 * (torch.arange(400.0) - 10.5)))[
            ..., 20:
        ].square().mean().backward()
        optimiser.step()
    assert layer.spacing.item() == pytest.approx(10.5, abs=0.05)


@pytest.mark.parametrize("soi", WAVEFORMS)
def test_an_untrained_folded_network_is_the_linear_stage(soi):
    mixture = transmission(soi, 5120)[0] + noise(5120, 3)
    network = TorchSeparator(build_model("folded", {}, WAVEFORMS[soi]), WAVEFORMS[soi], "cpu")
    linear = LinearStage(WAVEFORMS[soi], NUMPY).detect(interleaved(mixture)[None])[0]
    np.testing.assert_allclose(separate(network, mixture)[1], linear, atol=0.02)


def test_the_challenges_weights_export_without_running_their_pickle(
    rfsep_command, tmp_path, monkeypatch
):
    class Node:
        def __init__(self, value):
            self._val = value

    class DictConfig:
        def __init__(self):
            self.metadata = {
                "ref_type": typing.Any,
                "types": (dict, list, int),
                "cache": collections.defaultdict(dict),
            }
            self.content = {"parent": self, "dilation_cycle_length": Node(2)}

    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    DictConfig.__module__, DictConfig.__qualname__ = "omegaconf_like", "DictConfig"
    Node.__module__, Node.__qualname__ = "omegaconf_like", "Node"
    model = build_model("wavenet", {"channels": 4, "layers": 5, "dilation_cycle": 2}, QPSK)
    torch.nn.init.normal_(model.network.output_projection.weight)
    with monkeypatch.context() as patch:
        patch.setitem(
            sys.modules, "omegaconf_like", types.SimpleNamespace(DictConfig=DictConfig, Node=Node)
        )
        torch.save(
            {"model": model.network.state_dict(), "cfg": DictConfig(), "scaler": Trap()},
            "weights.pt",
        )
    assert "cycle of 2" in rfsep_command(
        "export", "weights.pt", "m.onnx", "--dilation-cycle=10", fails=True
    )
    rfsep_command("export", "weights.pt", "m.onnx")
    assert not (tmp_path / "sprung").exists()
    expected = separate(TorchSeparator(model, QPSK, "cpu"), noise(999))[0]
    np.testing.assert_allclose(
        separate(open_separator("m.onnx"), noise(999))[0], expected, atol=1e-5
    )


def test_damaged_checkpoints_and_absurd_sizes(rfsep_command, tmp_path):
    (tmp_path / "junk.pt").write_bytes(b"junk")
    assert "damaged" in rfsep_command("export", "junk.pt", "m.onnx", fails=True)
    for architecture, options in (
        ("wavenet", {"layers": 10**9}),
        ("folded", {"fold": 24}),
        ("unet", {"depth": 1}),
    ):
        with pytest.raises(RfsepError, match=next(iter(options))):
            build_model(architecture, options, QPSK)


def test_models_of_other_kinds_are_named(rfsep_command, tmp_path):
    torch.save(torch.nn.Linear(2, 2).state_dict(), "linear.pth")
    torch.save(shaken("wavenet").network.state_dict(), "wavenet.pt")
    with zipfile.ZipFile("script.pt", "w") as archive:  # as torch.jit.save laid it out
        for member in ("data.pkl", "code/__torch__.py", "constants.pkl", "version"):
            archive.writestr(f"script/{member}", "")
    (tmp_path / "ckpt.index").write_bytes(bytes(40) + bytes.fromhex("57fb808b247547db"))
    kinds = {
        "linear.pth": "state_dict",
        "wavenet.pt": "--dilation-cycle",
        "script.pt": "TorchScript",
    }
    for name, kind in (
        kinds | dict.fromkeys(["ckpt", "ckpt.index"], "TensorFlow checkpoint")
    ).items():
        assert kind in rfsep_command("export", name, "m.onnx", fails=True)
        with pytest.raises(RfsepError, match=kind):
            open_separator(name)
    assert "wavenet for qpsk" in rfsep_command(
        "export", "wavenet.pt", "m.onnx", "--dilation-cycle=10"
    )


def test_a_batch_that_does_not_fit_in_memory_is_halved(monkeypatch):
    model = build_model("folded", {"channels": 8}, QPSK)
    separator, frames = TorchSeparator(model, QPSK, "cpu"), noise(5 * 2560).reshape(5, -1)
    expected, forward, separator.batch = separator.separate(frames), model.network.forward, 8

    def in_little_memory(mixture):
        if len(mixture) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(mixture)

    monkeypatch.setattr(model.network, "forward", in_little_memory)
    for found, wanted in zip(separator.separate(frames), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-3)
    assert separator.batch <= 2
