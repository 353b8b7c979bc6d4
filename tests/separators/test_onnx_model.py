import json
from importlib import metadata

import numpy as np
import onnx
import pytest

from rfsep.errors import RfsepError
from rfsep.separators import open_separator, runtime, separate
from rfsep.separators.catalogue import shipped_path
from signals import foreign_model, noise


@pytest.mark.parametrize("shape", [("b", "n", 2), (None, 2, None), (1, 2, 4096), (3, 40_960, 2)])
def test_foreign_models_run_in_either_layout(tmp_path, shape):
    factor = np.reshape([1, -1], (2,) if shape[2] == 2 else (2, 1))
    separator = open_separator(foreign_model(tmp_path / "m.onnx", shape, factor))
    samples = noise(50_001)
    np.testing.assert_array_equal(separate(separator, samples)[0], samples.conj())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shape": ("b", "n")}, "must take one float tensor"),
        ({"shape": (1, 10**11, 2)}, "window"),
        ({"factor": np.nan}, "returned NaN"),
        ({"factor": np.ones((2, 3)), "operator": "MatMul"}, "returned shape"),
        ({"factor": np.ones((7, 2))}, "not a usable"),
    ],
)
def test_bad_models_name_their_fault(tmp_path, options, cause):
    with pytest.raises(RfsepError, match=cause):
        separate(open_separator(foreign_model(tmp_path / "m.onnx", **options)), noise(1000))


def test_corrupt_missing_and_mismatched_models(tmp_path):
    (cut := tmp_path / "cut.onnx").write_bytes(shipped_path("fast", "ofdm").read_bytes()[:9000])
    cases = {
        cut: "not a usable ONNX",
        "generall": "one of auto, none",
        shipped_path("fast", "ofdm"): "'ofdm', not 'qpsk'",
    }
    for method, cause in cases.items():
        with pytest.raises(RfsepError, match=cause):
            open_separator(method, "qpsk")


@pytest.mark.parametrize(
    "change",
    [
        {"context": 10**12},
        {"granule": 0},
        {"alignment": 1.5},
        {"training": 3},
        {"format_version": 3},
    ],
)
def test_absurd_metadata_is_refused(tmp_path, change):
    model = onnx.load(shipped_path("fast", "ofdm"))
    model.metadata_props[0].value = json.dumps(json.loads(model.metadata_props[0].value) | change)
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(RfsepError, match="unusable metadata"):
        open_separator(tmp_path / "m.onnx", "ofdm")


def test_a_users_own_class(tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "from rfsep.separators import Separation, Separator\n"
        "class Half(Separator):\n"
        "    def separate(self, windows): return Separation(windows / 2)\n"
    )
    np.testing.assert_array_equal(
        separate(open_separator(f"{file}:Half"), noise(99))[0], noise(99) / 2
    )
    with pytest.raises(RfsepError, match="no subclass"):
        open_separator(f"{file}:Separation")


def test_sessions_have_no_threads_to_spin_while_idle():
    options = runtime.open_session(shipped_path("fast", "qpsk")).get_session_options()
    assert options.intra_op_num_threads == 1
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"


def test_installing_us_never_replaces_an_onnx_runtime_wheel():
    wheels = [line for line in metadata.requires("gr-rfsep") if line.startswith("onnxruntime")]
    assert len(wheels) == 2
    assert all("extra ==" in line for line in wheels)
