"""From a recipe to a model file."""

import logging
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from rfsep import __version__
from rfsep.errors import RfsepError
from rfsep.evaluation.scores import Scores
from rfsep.files import check_outputs
from rfsep.networks.export import export_model
from rfsep.networks.model import Model, build_model, load_model
from rfsep.networks.torch_separator import TorchSeparator
from rfsep.separators import open_separator
from rfsep.separators.catalogue import GENERAL, model_path, shipped_path
from rfsep.separators.model_info import ANY_SOI, FORMAT_VERSION, soi_name
from rfsep.training.cluster import join_cluster
from rfsep.training.data import Data
from rfsep.training.loop import Trainer
from rfsep.training.recipe import Recipe
from rfsep.waveforms import Waveform

log = logging.getLogger(__name__)

SMALL_WAVENET = {"channels": 32, "layers": 8}  # what a few minutes can train


def starting_path(recipe: Recipe, waveform: Waveform | None) -> Path | None:
    if recipe.start == "none" or recipe.architecture:
        return None
    soi = ANY_SOI if recipe.soi == ANY_SOI else soi_name(waveform)
    return model_path(recipe.start, soi) if recipe.start else shipped_path(GENERAL, soi)


def starting_model(recipe: Recipe, waveform: Waveform | None) -> Model:
    if path := starting_path(recipe, waveform):
        model = load_model(path, waveform)
        model.info.check_soi(waveform, recipe.start)
    else:
        torch.manual_seed(recipe.seed)
        if recipe.architecture:
            model = build_model(recipe.architecture, recipe.options, waveform)
        elif waveform:
            model = build_model("unrolled", {}, waveform)
        else:
            model = build_model("wavenet", SMALL_WAVENET, waveform)
    if recipe.soi == ANY_SOI and model.info.architecture != "unrolled":
        raise RfsepError("only the unrolled architecture can be trained for any waveform")
    soi = ANY_SOI if recipe.soi == ANY_SOI else soi_name(waveform)
    return Model(model.network, replace(model.info, soi=soi, format_version=FORMAT_VERSION))


def train(recipe: Recipe, out: Path, device: str = "auto") -> dict[str, Scores]:
    """Writes `out`, and returns validation scores for it and for the baselines.

    `out` with the extension .checkpoint exists while training is unfinished.
    """
    with join_cluster(device) as cluster:
        data = Data(recipe, cluster.device.type == "cuda")
        checkpoint, previous = out.with_suffix(".checkpoint"), out.with_suffix(".previous.onnx")
        inputs = [file for recording in data.recordings for file in recording.files]
        start = starting_path(recipe, data.waveform)
        if cluster.leads:
            check_outputs([out, checkpoint, previous], inputs + ([start] if start else []))
        model = starting_model(recipe, data.waveform)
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
            first = starting_model(recipe, data.waveform)
            baselines["starting model"] = TorchSeparator(first, data.waveform, str(cluster.device))
        if out.exists():
            shutil.copyfile(out, previous)
            log.info("The earlier %s is kept as %s", out, previous)
        export_model(model, out)
        checkpoint.unlink()
        table = {name: data.validation.score(one) for name, one in baselines.items()}
        return table | {out.name: scores}
