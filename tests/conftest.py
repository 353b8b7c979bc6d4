from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from rfsep.cli import main
from rfsep.dsp import kernels

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def shared():
    """Reference waveforms and real captures, which are kept outside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data in ../shared is not here")
    return folder


@pytest.fixture
def rfsep_command(tmp_path, monkeypatch, capsys):
    """Runs the command in a temporary folder. Returns its output, or with `fails` its one line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        status = main([str(argument) for argument in arguments])
        out, error = capsys.readouterr()
        assert status == int(fails), f"status {status}: {error}"
        assert not fails or error.splitlines()[-1].startswith("rfsep: ")
        return error.splitlines()[-1] if fails else out

    return run


@pytest.fixture(params=[bits for bits in (128, 256, 512) if bits <= kernels.VECTOR_BITS])
def each_width(request, monkeypatch):
    """Each build of the kernels that this CPU can run."""
    monkeypatch.setattr(kernels, "_library", kernels.load(request.param))
    monkeypatch.setattr(kernels, "VECTOR_BITS", request.param)
