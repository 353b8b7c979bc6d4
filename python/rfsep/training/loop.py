"""The training loop: a budget, validation, checkpoints and resumption."""

import copy
import json
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from rfsep.errors import RfsepError
from rfsep.evaluation.scores import Scores
from rfsep.networks.checkpoints import load_checkpoint, save_checkpoint
from rfsep.networks.model import Model
from rfsep.networks.torch_separator import TorchSeparator
from rfsep.threads import core_count
from rfsep.training.cluster import Cluster
from rfsep.training.data import Data
from rfsep.training.mixtures import Mixtures
from rfsep.training.recipe import Recipe
from rfsep.training.step import Optimiser, has_fast_bfloat16, loss_of

log = logging.getLogger(__name__)

VALIDATE_AT = (0.25, 0.5, 0.75, 0.9, 1.0)  # of the budget
CHECKPOINT_SECONDS = 20
SAMPLES_A_THREAD = 1 << 17  # in a step; our networks are slowed by threads with less to do


@dataclass
class Progress:
    fraction: float = 0.0
    steps: int = 0
    samples: int = 0
    seconds: float = 0.0
    best_mse_db: float = math.inf
    best_step: int = 0


def _given(identity: str) -> tuple[dict[str, Any], Any]:
    """Less the options that were left unset, which an earlier release may not have had."""
    recipe, fingerprints = json.loads(identity)
    return {name: value for name, value in recipe.items() if value is not None}, fingerprints


class Trainer:
    """Leaves `model` with the weights that did best on validation, which may be its first."""

    def __init__(
        self, recipe: Recipe, model: Model, data: Data, cluster: Cluster, checkpoint: Path
    ) -> None:
        self._recipe, self._model, self._data, self._cluster = recipe, model, data, cluster
        self._checkpoint = checkpoint
        batch, crop = (64, 10_240) if cluster.device.type == "cuda" else (8, 5120)
        self._shape = recipe.batch or batch, recipe.crop or crop
        if self._shape[1] % model.info.granule:
            raise RfsepError(
                f"this network needs a crop that is a multiple of {model.info.granule}"
            )
        self._network = model.network.to(cluster.device)
        rate = recipe.learning_rate or (2e-3 if model.info.training else 5e-3)
        self._optimiser = Optimiser(self._network, rate, recipe.optimiser == "adam")
        self._best = copy.deepcopy(self._network.state_dict())
        self.progress = Progress()
        # A rerun may ask for another budget or learning rate, and still resume.
        self._identity = json.dumps(
            [asdict(replace(recipe, minutes=1, steps=None, learning_rate=None)), data.fingerprints]
        )
        if saved := cluster.agree(
            cluster.leads and checkpoint.exists() and load_checkpoint(checkpoint)
        ):
            self._resume(saved)

    @contextmanager
    def few_threads(self) -> Iterator[None]:
        """Our networks' many small operations crawl when threads must wait for a busy core."""
        threads = torch.get_num_threads()
        if self._model.info.architecture in ("folded", "unrolled", "band"):
            torch.set_num_threads(min(threads, 1 + math.prod(self._shape) // SAMPLES_A_THREAD))
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def run(self) -> None:
        self._validate()
        try:
            self._train()
        except KeyboardInterrupt:
            self._save()
            log.info("Stopped. The same command resumes from %s", self._checkpoint)
            raise
        self._network.load_state_dict(self._best)

    def score(self) -> Scores:
        separator = TorchSeparator(self._model, self._data.waveform, str(self._cluster.device))
        return self._data.validation.score(separator)

    def _batches(self) -> Mixtures:
        recipe, cluster = self._recipe, self._cluster
        on_gpu = cluster.device.type == "cuda"
        seed = [recipe.seed, cluster.rank, self.progress.steps]
        torch.manual_seed(hash(tuple(seed)))
        workers = min(4, max(1, core_count() // 4)) if on_gpu else 0
        margin = self._model.info.context * self._model.info.extrapolates
        return Mixtures(
            self._data.soi,
            self._data.interference,
            self._shape,
            seed,
            cluster.device,
            workers,
            margin,
        )

    def _train(self) -> None:
        recipe, cluster, progress = self._recipe, self._cluster, self.progress
        batches, network = self._batches(), cluster.wrap(self._network)
        low_precision = has_fast_bfloat16(cluster.device)
        saved_at = time.monotonic()
        began = saved_at - progress.seconds
        layout = "training {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        with tqdm(
            total=1.0,
            initial=progress.fraction,
            bar_format=layout,
            disable=None if cluster.leads else True,
        ) as bar:
            while progress.fraction < 1:
                batch = next(batches)
                with torch.autocast(cluster.device.type, torch.bfloat16, enabled=low_precision):
                    outputs = network.train()(
                        *self._model.inputs(batch.mixture, batch.waveform, batch.start)
                    )
                self._optimiser.step(
                    loss_of(outputs, batch, recipe.loss == "mse"), progress.fraction
                )
                progress.steps += 1
                progress.samples += cluster.size * batch.mixture.numel() // 2
                progress.seconds = time.monotonic() - began
                before = progress.fraction
                spent = (
                    progress.steps / recipe.steps
                    if recipe.steps
                    else progress.seconds / 60 / recipe.minutes
                )
                progress.fraction = cluster.agree(min(spent, 1.0))
                if any(before < mark <= progress.fraction for mark in VALIDATE_AT):
                    self._validate()
                if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
                bar.set_postfix_str(f"best MSE score {progress.best_mse_db:.1f} dB", refresh=False)
                bar.update(progress.fraction - before)
        self._save()

    def _validate(self) -> None:
        if not self._cluster.leads:
            return
        self._check_finite()
        mse_db = self.score().mse_db
        log.debug("step %d: MSE score %.2f dB", self.progress.steps, mse_db)
        if mse_db < self.progress.best_mse_db:
            self.progress.best_mse_db, self.progress.best_step = mse_db, self.progress.steps
            self._best = copy.deepcopy(self._network.state_dict())

    def _check_finite(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self._network.parameters()):
            raise RfsepError("training diverged; a lower --learning-rate resumes from before that")

    def _save(self) -> None:
        if self._cluster.leads:
            self._check_finite()
            contents = {
                "info": self._model.info.to_json(),
                "model": self._network.state_dict(),
                "best": self._best,
                "optimiser": self._optimiser.state_dict(),
                "progress": asdict(self.progress),
                "identity": self._identity,
            }
            save_checkpoint(self._checkpoint, contents)

    def _resume(self, saved: dict[str, Any]) -> None:
        if _given(saved.get("identity", "[{}, null]")) != _given(self._identity):
            raise RfsepError(
                f"{self._checkpoint} is from a run with other options or data; "
                "delete it, or choose another --out"
            )
        self._network.load_state_dict(saved["model"])
        self._optimiser.load_state_dict(saved["optimiser"])
        self._best, self.progress = saved["best"], Progress(**saved["progress"])
        log.info("Resuming from step %d", self.progress.steps)
