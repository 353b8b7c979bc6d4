"""A comparison's settings and per-frame counts, as results.json stores them."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from rfsep.errors import RfsepError, check_range
from rfsep.evaluation.scores import BER_FLOOR, FIELD_BER_FLOOR
from rfsep.files import write_text

FORMAT_VERSION = 2  # version 1 lacks snr_db, stream and sample_rate, whose defaults it had
MAX_FRAMES = 100_000


@dataclass(frozen=True)
class Settings:
    soi: str
    interference: list[str]
    methods: list[str]
    sinrs_db: list[float]
    frames: int = 100
    seed: int = 0
    stop_errors: int | None = None
    shift: float = 0.0
    centre: bool = False
    format: str | None = None
    rate: float | None = None
    resample: float | None = None
    snr_db: float | None = None
    stream: bool = False

    def __post_init__(self) -> None:
        check_range("frames", self.frames, 1, MAX_FRAMES)
        check_range("shift, in cycles a sample,", self.shift, -0.5, 0.5)
        check_range("seed", self.seed, 0, 1 << 32)
        check_range("the number of methods", len(self.methods), 1, 32)
        check_range("stop_errors", 1 if self.stop_errors is None else self.stop_errors, 1, 1 << 62)
        check_range("snr", self.snr_db or 0, -150, 150)
        for sinr_db in self.sinrs_db:
            check_range("an SINR", sinr_db, -150, 150)

    @property
    def ber_floor(self) -> float:
        """Of the log-BER score."""
        return FIELD_BER_FLOOR if self.stream else BER_FLOOR

    def point_seed(self, sinr_db: float, first_frame: int = 0) -> int:
        """A point's mixtures do not depend on which other points or methods are run."""
        words = [self.seed, round(1000 * (sinr_db + 150)), first_frame]
        return int(np.random.SeedSequence(words).generate_state(1)[0])


@dataclass
class Counts:
    """One method at one SINR. The lists have an entry for each frame."""

    errors: list[int] = field(default_factory=list)
    mse: list[float] = field(default_factory=list)
    seconds: float = 0.0
    """The separator's own, with all its threads at work."""

    def extend(self, more: "Counts") -> None:
        self.errors += more.errors
        self.mse += more.mse
        self.seconds += more.seconds


@dataclass
class Results:
    settings: Settings
    bits_per_frame: int
    """0 where the SOI is a recording."""
    inputs_digest: str
    """Of the models and recordings, so that a rerun notices when one has changed."""
    command: str
    versions: dict[str, str]
    warnings: list[str]
    points: dict[float, dict[str, Counts]] = field(default_factory=dict)
    sample_rate: float | None = None
    """The interference recording's, in Hz."""

    @property
    def sinrs_db(self) -> list[float]:
        """Those that were asked for and are finished, rising."""
        return sorted(set(self.settings.sinrs_db) & set(self.points))

    def can_resume(self, other: "Results") -> bool:
        settings = replace(other.settings, sinrs_db=self.settings.sinrs_db)
        return (settings, other.inputs_digest) == (self.settings, self.inputs_digest)

    def save(self, path: Path, summary: dict[str, Any] | None = None) -> None:
        points = [
            {"sinr_db": sinr_db, "methods": {name: vars(one) for name, one in methods.items()}}
            for sinr_db, methods in sorted(self.points.items())
        ]
        contents = vars(self) | {"settings": asdict(self.settings), "points": points}
        write_text(
            path, json.dumps({"format_version": FORMAT_VERSION, "summary": summary, **contents})
        )

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("format_version") > FORMAT_VERSION:
                raise RfsepError("a newer gr-rfsep wrote it")
            del stored["summary"]
            stored["settings"] = Settings(**stored["settings"])
            stored["points"] = {
                point["sinr_db"]: {name: Counts(**one) for name, one in point["methods"].items()}
                for point in stored["points"]
            }
            return Results(**stored)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise RfsepError(f"{path} cannot be resumed ({error}); choose another --out") from error
