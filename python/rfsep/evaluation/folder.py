"""A comparison's folder: which files are its own, and where an unfinished run is kept."""

from collections.abc import Iterable
from pathlib import Path

from rfsep.errors import RfsepError
from rfsep.evaluation.results import Results
from rfsep.files import check_outputs

# What every version of each file has near its start.
MARKS = {
    ".json": b'{"format_version":',
    ".csv": b"method,sinr_db,frames,errors,bits,",
    ".html": b"Every method had the same mixtures",
}


class Folder:
    """A finished report stays whole until the run that replaces it has finished too."""

    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        self.results, self.unfinished = path / "results.json", path / "results.unfinished.json"
        self.table, self.report = path / "results.csv", path / "report.html"
        files = self.results, self.unfinished, self.table, self.report
        path.mkdir(parents=True, exist_ok=True)
        check_outputs(files, inputs)
        for file in filter(Path.exists, files):
            with file.open("rb") as opened:
                if MARKS[file.suffix] not in opened.read(1 << 14):
                    raise RfsepError(f"{file} was not written by rfsep ab; choose another --out")

    def resume(self, results: Results) -> None:
        """Give `results` the points that an earlier run of the same comparison finished."""
        earlier = [Results.load(file) for file in (self.unfinished, self.results) if file.exists()]
        same = next(filter(results.can_resume, earlier), None)
        if earlier and not same:
            raise RfsepError(
                f"{self.results} is from other options, models or recordings; "
                "choose another --out, or give --overwrite"
            )
        results.points = same.points if same else {}

    def save_progress(self, results: Results) -> None:
        results.save(self.unfinished if self.report.exists() else self.results)
