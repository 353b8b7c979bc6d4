"""From a recipe to a model file."""

import logging
import shutil
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from rfsep import __version__
from rfsep.errors import RfsepError
from rfsep.evaluation.scores import Scores
from rfsep.files import check_outputs
from rfsep.networks.band import BandNetwork
from rfsep.networks.export import export_model
from rfsep.networks.model import Model, build_model, load_model
from rfsep.networks.torch_separator import TorchSeparator
from rfsep.recordings import Recording
from rfsep.separators import Separator, open_separator
from rfsep.separators.base import Passthrough
from rfsep.separators.catalogue import GENERAL, model_path, shipped_path
from rfsep.separators.covariance import occupied_band
from rfsep.separators.model_info import ANY_SOI, BAND_SOI, FORMAT_VERSION, soi_name
from rfsep.training.cluster import join_cluster
from rfsep.training.data import Data
from rfsep.training.loop import Trainer
from rfsep.training.recipe import Recipe

log = logging.getLogger(__name__)


def _soi_name(recipe: Recipe, data: Data) -> str:
    return recipe.soi if recipe.soi in (ANY_SOI, BAND_SOI) else soi_name(data.waveform)


def starting_path(recipe: Recipe, data: Data) -> Path | None:
    if recipe.start == "none" or recipe.architecture:
        return None
    soi = _soi_name(recipe, data) if data.waveform else BAND_SOI
    return model_path(recipe.start, soi) if recipe.start else shipped_path(GENERAL, soi)


def starting_model(recipe: Recipe, data: Data) -> Model:
    usual = "unrolled" if data.waveform else "band"
    if path := starting_path(recipe, data):
        model = load_model(path, data.waveform)
        model.info.check_soi(data.waveform, recipe.start)
    else:
        torch.manual_seed(recipe.seed)
        model = build_model(recipe.architecture or usual, recipe.options, data.waveform)
    if recipe.soi in (ANY_SOI, BAND_SOI) and model.info.architecture != usual:
        raise RfsepError(f"--soi {recipe.soi} needs the {usual} architecture")
    network, info = model.network, model.info
    if isinstance(network, BandNetwork) and isinstance(data.signal, Recording):
        network.use(occupied_band(data.signal))
        info = replace(info, options=network.options)
    return Model(network, replace(info, soi=_soi_name(recipe, data), format_version=FORMAT_VERSION))


def train(recipe: Recipe, out: Path, device: str = "auto") -> dict[str, Scores]:
    """Writes `out`, and returns validation scores for it and for the baselines.

    `out` with the extension .checkpoint exists while training is unfinished.
    """
    with join_cluster(device) as cluster, ExitStack() as stack:
        data = Data(recipe, cluster.device.type == "cuda")
        checkpoint, previous = out.with_suffix(".checkpoint"), out.with_suffix(".previous.onnx")
        inputs = [file for recording in data.recordings for file in recording.files]
        start = starting_path(recipe, data)
        if cluster.leads:
            check_outputs([out, checkpoint, previous], inputs + ([start] if start else []))
        model = starting_model(recipe, data)
        trainer = Trainer(recipe, model, data, cluster, checkpoint)
        stack.enter_context(trainer.few_threads())
        earlier = model.info.training
        history: dict[str, Any] = {
            # Names without their folders: a model may be passed on.
            "recipe": asdict(recipe)
            | {
                "soi": Path(recipe.soi).name,
                "interference": [Path(source).name for source in recipe.interference or ()],
                "mixture": recipe.mixture and Path(recipe.mixture).name,
                "architecture": recipe.architecture and Path(recipe.architecture).name,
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
        baselines: dict[str, Separator] = {"none": Passthrough(data.waveform)}
        if data.signal is not None:
            baselines["lmmse"] = open_separator("lmmse", data.signal)
        if earlier:
            first = starting_model(recipe, data)
            baselines["starting model"] = TorchSeparator(first, data.waveform, str(cluster.device))
        if out.exists():
            shutil.copyfile(out, previous)
            log.info("The earlier %s is kept as %s", out, previous)
        export_model(model, out)
        checkpoint.unlink()
        table = {name: data.validation.score(one) for name, one in baselines.items()}
        return table | {out.name: scores}
