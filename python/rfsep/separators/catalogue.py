"""The shipped models."""

from pathlib import Path

from rfsep.errors import RfsepError

MODELS = Path(__file__).parent.parent / "models"
NAMES = ("general", "fast", "unet", "wavenet")
DEFAULT = "general"


def shipped_path(name: str, soi: str) -> Path:
    return MODELS / f"{name}-{soi}.onnx"


def shipped() -> list[tuple[str, Path]]:
    return [(name, path) for name in NAMES for path in sorted(MODELS.glob(f"{name}-*.onnx"))]


def model_path(model: str | Path, soi: str) -> Path:
    """The file for a shipped model's name, or for a path."""
    if model in NAMES:
        path = shipped_path(str(model), soi)
        if not path.is_file():
            raise RfsepError(
                f"no {model} model is shipped for SOI {soi!r}; use lmmse, or rfsep train"
            )
        return path
    path = Path(model).expanduser()
    if not path.is_file():
        known = ", ".join(("none", "lmmse", "lmmse:REC", "lmmse-block:REC", *NAMES))
        raise RfsepError(f"{str(model)!r} is neither a model file nor one of {known}")
    return path
