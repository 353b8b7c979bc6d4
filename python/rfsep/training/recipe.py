"""Everything that decides what a training run produces."""

from dataclasses import dataclass, field

from rfsep.errors import RfsepError, check_range
from rfsep.separators.equaliser import SEGMENT


@dataclass(frozen=True)
class Recipe:
    """`rfsep train --help` describes the fields. None leaves a choice to the device and start."""

    soi: str
    interference: list[str] | None
    architecture: str | None = None
    options: dict[str, float] = field(default_factory=dict)
    start: str | None = None
    minutes: float = 5.0
    steps: int | None = None
    batch: int | None = None
    crop: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    format: str | None = None
    rate: float | None = None
    resample: float | None = None
    optimiser: str | None = None
    loss: str | None = None
    mixture: str | None = None

    def __post_init__(self) -> None:
        if bool(self.interference) == bool(self.mixture):
            raise RfsepError("give either --interference or --mixture")
        check_range("minutes", self.minutes, 0.001, 1e6)
        check_range("seed", self.seed, 0, 1 << 32)
        for name, low, high in (
            ("steps", 1, 10**9),
            ("batch", 1, 4096),
            ("crop", SEGMENT, 1 << 18),
            ("learning_rate", 1e-7, 1),
        ):
            if getattr(self, name) is not None:
                check_range(name, getattr(self, name), low, high)
        if (self.crop or 0) % SEGMENT:
            raise RfsepError(f"crop must be a multiple of {SEGMENT}, not {self.crop}")
        if self.architecture and self.start not in (None, "none"):
            raise RfsepError("a starting model brings its own architecture; give --from or --arch")
