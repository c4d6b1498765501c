"""What the training commands share: their options, their start from the cine network, and their one or two runs."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from training.network.data import Recipe, Stack
from training.network.export import export
from training.network.train import Task, load_checkpoint, save_checkpoint, train
from training.network.unet import UNet


class NewClass(NamedTuple):
    """A class that starts as a scaled copy of one of the cine network's, with its logit lowered by `handicap`."""

    like: int
    scale: float
    handicap: float


def command_line(description: str | None, minutes: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="folder for checkpoints and models")
    parser.add_argument("--minutes", type=float, default=minutes, help="time to train for, in all")
    parser.add_argument("--threads", type=int, default=1)
    return parser


def set_up(parser: argparse.ArgumentParser) -> argparse.Namespace:
    given = parser.parse_args()
    torch.set_num_threads(given.threads)
    torch.set_flush_denormal(True)
    given.work.mkdir(parents=True, exist_ok=True)
    return given


def from_cine(cine_checkpoint: Path, recipe: Recipe, new_classes: Sequence[NewClass], work: Path) -> Path:
    """A checkpoint of the cine network with further classes, and with one input slice if `recipe` has no more."""
    cine, cine_recipe = load_checkpoint(cine_checkpoint)
    weights = cine.state_dict()
    if recipe.input_channels == 1:
        weights["stem.0.0.weight"] = weights["stem.0.0.weight"].sum(1, keepdim=True)
    kernels, biases = (
        weights[name].unflatten(0, (len(cine_recipe.labels), -1)) for name in ("head.weight", "head.bias")
    )
    weights["head.weight"] = torch.cat([*kernels, *(new.scale * kernels[new.like] for new in new_classes)])
    weights["head.bias"] = torch.cat([*biases, *(new.scale * biases[new.like] - new.handicap for new in new_classes)])
    network = UNet(recipe)
    network.load_state_dict(weights)
    save_checkpoint(network, recipe, work / "start.pt")
    return work / "start.pt"


def run(task: Task, stacks: list[Stack], minutes: float, folder: Path, start: Path | None, continuing: bool) -> Path:
    """Train and export into `folder`. Returns the checkpoint."""
    folder.mkdir(exist_ok=True)
    checkpoint = folder / f"{task.name}.pt"
    train(task, stacks, minutes, checkpoint, start, continuing)
    export(checkpoint, checkpoint.with_suffix(".onnx"))
    return checkpoint


def run_public(
    task: Task,
    stacks: Callable[[bool], list[Stack]],
    held_out_share: float,
    given: argparse.Namespace,
    start: Path | None,
) -> None:
    """First without the validation and test patients, unless --start-from continues, and then on everyone."""
    minutes = given.minutes
    if not given.start_from:
        start = run(task, stacks(False), minutes * held_out_share, given.work / "held-out", start, continuing=False)
        minutes *= 1 - held_out_share
    run(task, stacks(True), minutes, given.work, start, continuing=True)
