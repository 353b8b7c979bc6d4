"""From a recipe to a model file."""

import logging
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from rfsep import __version__
from rfsep.evaluation.scores import Scores
from rfsep.files import check_output
from rfsep.networks.model import Model, build_model, load_model
from rfsep.networks.torch_separator import TorchSeparator
from rfsep.separators import open_separator
from rfsep.separators.catalogue import DEFAULT, model_path, shipped_path
from rfsep.separators.model_info import soi_name
from rfsep.training.cluster import join_cluster
from rfsep.training.data import Data
from rfsep.training.export import export_model
from rfsep.training.loop import Trainer
from rfsep.training.recipe import Recipe
from rfsep.waveforms import Waveform

log = logging.getLogger(__name__)

SMALL_WAVENET = {"channels": 32, "layers": 8}  # what a few minutes can train


def starting_model(recipe: Recipe, waveform: Waveform | None) -> Model:
    soi, start = soi_name(waveform), recipe.start
    if start is None and not recipe.architecture and shipped_path(DEFAULT, soi).is_file():
        start = DEFAULT
    if start and start != "none":
        model = load_model(model_path(start, soi), waveform)
        model.info.check_soi(waveform, start)
        return model
    torch.manual_seed(recipe.seed)
    if recipe.architecture:
        return build_model(recipe.architecture, recipe.options, waveform)
    return (
        build_model("folded", {}, waveform)
        if waveform
        else build_model("wavenet", SMALL_WAVENET, None)
    )


def train(recipe: Recipe, out: Path, device: str = "auto") -> dict[str, Scores]:
    """Writes `out`, and returns validation scores for it and for the baselines.

    `out` with the extension .checkpoint exists while training is unfinished.
    """
    with join_cluster(device) as cluster:
        data = Data(recipe, cluster.device.type == "cuda")
        check_output(out, [file for recording in data.recordings for file in recording.files])
        model = starting_model(recipe, data.waveform)
        checkpoint = out.with_suffix(".checkpoint")
        trainer = Trainer(recipe, model, data, cluster, checkpoint)
        earlier = model.info.training
        history: dict[str, Any] = {
            # Names without their folders: a model may be passed on.
            "recipe": asdict(recipe)
            | {
                "soi": Path(recipe.soi).name,
                "interference": [Path(source).name for source in recipe.interference],
                "start": recipe.start and Path(recipe.start).name,
            },
            "fingerprints": sorted({*data.fingerprints, *model.info.trained_on}),
            "started_from": earlier or None,
            "hardware": torch.cuda.get_device_name(cluster.device)
            if cluster.device.type == "cuda"
            else "CPU",
            "version": __version__,
        }
        model.info = replace(model.info, training=history)
        trainer.run()
        if not cluster.leads:
            return {}
        progress, scores = trainer.progress, trainer.score()
        if not progress.best_step:
            log.warning("Training did not improve on its starting point, so that is what was kept")
        history |= {
            "steps": progress.steps,
            "samples": progress.samples,
            "seconds": round(progress.seconds),
            "validation": asdict(scores),
        }
        baselines = {name: open_separator(name, data.signal) for name in ("none", "lmmse")}
        if earlier:
            start = starting_model(recipe, data.waveform)
            baselines["starting model"] = TorchSeparator(start, data.waveform, str(cluster.device))
        if out.exists():
            shutil.copyfile(out, previous := out.with_suffix(".previous.onnx"))
            log.info("The earlier %s is kept as %s", out, previous)
        export_model(model, out)
        checkpoint.unlink()
        table = {name: data.validation.score(one) for name, one in baselines.items()}
        return table | {out.name: scores}
