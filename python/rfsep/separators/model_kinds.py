"""Says what a model file of another kind is, and how to make an ONNX model of it."""

import zipfile
from pathlib import Path

from rfsep.errors import RfsepError

TENSORFLOW_TABLE = bytes.fromhex("57fb808b247547db")  # how a checkpoint's index ends
FROM_KERAS = "load it into its Keras model, and convert that with tf2onnx.convert.from_keras"
FROM_TORCH = "load it in PyTorch, and write ONNX with torch.onnx.export"


def refuse_other_kinds(path: Path) -> None:
    """Raises for what neither ONNX Runtime nor the reader of checkpoints would understand."""
    if kind := _kind(path):
        remedy = FROM_TORCH if kind == "a TorchScript file" else FROM_KERAS
        raise RfsepError(f"{path} is {kind}, not an ONNX model; {remedy}")


def is_torch_file(path: Path) -> bool:
    is_archive = any(name.endswith("/data.pkl") for name in _members(path))
    return is_archive or path.suffix in (".checkpoint", ".pt", ".pth")


def _members(path: Path) -> list[str]:
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()


def _kind(path: Path) -> str | None:
    if path.name == "saved_model.pb" or (path / "saved_model.pb").is_file():
        return "a TensorFlow SavedModel"
    if (
        Path(f"{path}.index").is_file()
        or path.suffix.startswith(".data-0")
        or any(path.glob("*.index"))
    ):
        return "a TensorFlow checkpoint"
    if not path.is_file():
        return None
    members = _members(path)
    if any(name.endswith("/constants.pkl") for name in members):
        return "a TorchScript file"
    with path.open("rb") as file:
        head = file.read(32)
        file.seek(max(path.stat().st_size - 8, 0))
        if file.read() == TENSORFLOW_TABLE or head.startswith(b"model_checkpoint_path"):
            return "a TensorFlow checkpoint"
    return "a Keras file" if head.startswith(b"\x89HDF") or "model.weights.h5" in members else None
