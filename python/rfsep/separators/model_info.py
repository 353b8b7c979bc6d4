"""What a model file says about itself."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from rfsep.errors import RfsepError, check_range
from rfsep.waveforms import Waveform, get_waveform
from rfsep.waveforms.descriptions import is_description

METADATA_KEY = "rfsep"
FORMAT_VERSION = 2
MAX_CONTEXT = 1 << 18
RECORDED_SOI, ANY_SOI, BAND_SOI = "recording", "any", "band"
USERS_OWN = "custom"  # the architecture of a network from a user's file


@dataclass(frozen=True)
class ModelInfo:
    """docs/model-format.md describes each field."""

    soi: str
    context: int
    alignment: int
    granule: int
    architecture: str
    options: dict[str, Any]
    parameters: int
    training: dict[str, Any] = field(default_factory=dict)
    extrapolates: bool = False
    layout: str = "batch,samples,iq"
    format_version: int = FORMAT_VERSION

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def from_json(text: str, source: object) -> "ModelInfo":
        try:
            fields = json.loads(text)
            if fields["format_version"] > FORMAT_VERSION:
                raise RfsepError(f"format {fields['format_version']} needs a newer gr-rfsep")
            info = ModelInfo(**fields)
            for name, low in (("context", 0), ("alignment", 1), ("granule", 1)):
                check_range(name, range(fields[name]).stop, low, MAX_CONTEXT)
            _ = info.trained_on, dict(info.options)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise RfsepError(f"{source} has unusable metadata: {error}") from error
        return info

    @property
    def trained_on(self) -> frozenset[str]:
        return frozenset(self.training.get("fingerprints", ()))

    @property
    def remodulates(self) -> bool:
        """Whether its estimate is just the soft symbols of its LLRs, modulated."""
        return self.architecture in ("folded", "unrolled") or bool(self.options.get("head"))

    @property
    def samples_seen(self) -> int:
        """In all its training, that of the models it started from included."""
        total, run = 0, self.training
        while run:
            total, run = total + run.get("samples", 0), run.get("started_from") or {}
        return total

    @property
    def waveform(self) -> Waveform | None:
        """The one that it describes, if it does."""
        return get_waveform(self.soi) if is_description(self.soi) else None

    def check_soi(self, waveform: Waveform | None, source: object) -> None:
        if waveform is None or self.soi in (RECORDED_SOI, BAND_SOI):
            fits = waveform is None and self.soi in (RECORDED_SOI, BAND_SOI)
        elif self.waveform:
            fits = self.waveform == waveform.coherent
        else:  # version 1 has only the name of a user's own waveform
            fits = self.soi in (ANY_SOI, waveform.alias)
        if not fits:
            raise RfsepError(
                f"{source} is a model for SOI {self.soi!r}, not {soi_name(waveform)!r}"
            )


def soi_name(waveform: Waveform | None) -> str:
    return str(waveform.coherent) if waveform else RECORDED_SOI
