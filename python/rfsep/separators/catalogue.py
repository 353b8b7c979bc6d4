"""The shipped models."""

from pathlib import Path

from rfsep.errors import RfsepError
from rfsep.separators.model_info import ANY_SOI, BAND_SOI, RECORDED_SOI
from rfsep.separators.model_kinds import refuse_other_kinds

MODELS = Path(__file__).parent.parent / "models"
NAMES = ("general", "fast", "unet", "wavenet")
GENERAL = "general"


def shipped_path(name: str, soi: str) -> Path | None:
    """The model made for that SOI, or else the one for any waveform."""
    served = (soi,) if soi in (RECORDED_SOI, BAND_SOI) else (soi, ANY_SOI)
    paths = {path.stem: path for _, path in shipped()}
    return next((paths[stem] for one in served if (stem := f"{name}-{one}") in paths), None)


def shipped() -> list[tuple[str, Path]]:
    return [(name, path) for name in NAMES for path in sorted(MODELS.glob(f"{name}-*.onnx"))]


def model_path(model: str | Path, soi: str) -> Path:
    """The file for a shipped model's name, or for a path."""
    if model in NAMES:
        path = shipped_path(str(model), soi)
        if path is None:
            others = {RECORDED_SOI: "lmmse", BAND_SOI: GENERAL}.get(soi, "auto, general or lmmse")
            raise RfsepError(
                f"no {model} model is shipped for SOI {soi!r}; use {others}, or rfsep train"
            )
        return path
    refuse_other_kinds(path := Path(model).expanduser())
    if not path.is_file():
        known = ", ".join(("auto", "none", "lmmse", "lmmse:REC", "lmmse-block:REC", *NAMES))
        raise RfsepError(f"{str(model)!r} is neither a model file nor one of {known}")
    return path
