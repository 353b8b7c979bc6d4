"""The RF Challenge's dataset folder, file names and published results."""

from dataclasses import dataclass
from pathlib import Path

from rfsep.errors import RfsepError

SOI_NAMES = {"qpsk": "QPSK", "ofdm": "OFDMQPSK"}

# MSE scores in dB for LMMSE, UNet and WaveNet, read off the starter kit's plots to about 0.3 dB.
PUBLISHED = {
    ("qpsk", "EMISignal1"): (-1.4, -26.0, -33.4),
    ("qpsk", "CommSignal2"): (-3.2, -17.8, -25.0),
    ("qpsk", "CommSignal3"): (-2.2, -4.2, -4.6),
    ("qpsk", "CommSignal5G1"): (-1.7, -5.0, -30.1),
    ("ofdm", "EMISignal1"): (-4.0, -10.2, -14.8),
    ("ofdm", "CommSignal2"): (-2.0, -5.4, -6.6),
    ("ofdm", "CommSignal3"): (-1.8, -1.8, -2.3),
    ("ofdm", "CommSignal5G1"): (-5.4, -8.4, -10.8),
}


@dataclass(frozen=True)
class Case:
    """One of the eight mixtures."""

    dataset: Path
    soi: str
    interferer: str

    @property
    def test_set(self) -> Path:
        path = self.dataset / "testset1_frame" / f"{self.interferer}_test1_raw_data.h5"
        if not path.is_file():
            raise RfsepError(
                f"{path} is missing: is {self.dataset} the challenge's dataset folder?"
            )
        return path

    def method(self, template: str) -> str:
        """With {soi}, {name} and {train} filled in, so that each case can have its own."""
        train = self.dataset / "interferenceset_frame" / f"{self.interferer}_raw_data.h5"
        for key, value in (("soi", self.soi), ("name", self.interferer), ("train", str(train))):
            template = template.replace(f"{{{key}}}", value)
        return template

    def submissions(self, identifier: str) -> list[tuple[Path, str, str]]:
        """Each stack of test mixtures, with the names for its estimated SOI and bits."""
        suffix = f"{SOI_NAMES[self.soi]}_{self.interferer}.npy"
        found = []
        for path in sorted(self.dataset.rglob(f"*_testmixture_{suffix}")):
            prefix = f"{identifier}_{path.name.partition('_testmixture_')[0]}_estimated"
            found.append((path, f"{prefix}_soi_{suffix}", f"{prefix}_bits_{suffix}"))
        return found
