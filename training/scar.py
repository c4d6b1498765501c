"""Train the late-enhancement network.

    python -m training.scar WORK --cine CINE_WORK/held-out/cine.pt    # both runs behind the shipped model
    python -m training.scar WORK --own FOLDER                         # on NAME.nii.gz and NAME_labels.nii.gz pairs

The public recipe writes WORK/held-out/scar.onnx, which has seen no validation or test patient and is the one to
score, and then continues on everyone into WORK/scar.onnx. Name either folder in CHORDAE_MODELS to use its model.
"""

import argparse
from pathlib import Path

import torch

from benchmarks.tables import DATA
from chordae.core.labels import Label
from training.cine import HEART, public_stacks
from training.network.data import Recipe, Stack, read_stacks
from training.network.export import export
from training.network.train import load_checkpoint, save_checkpoint, train
from training.network.unet import UNet
from training.scar_data import emidec_cases
from training.scar_sampler import EnhancementSampler
from training.scar_simulation import WALL

RECIPE = Recipe(labels=(0, *HEART, *WALL[1:]), pixel_mm=1.2, patch_pixels=112, wall_label=int(Label.MYOCARDIUM))
DRAWN = (int(Label.LV), *WALL)
"""The right ventricle, which orients the segments, is learnt from the simulated scans alone."""
REGIONS = ((Label.LV,), (Label.RV,), WALL, WALL, WALL[:1], WALL[1:], WALL[1:], WALL[2:])
"""What Dice is taken over. The whole wall and the whole scar count twice."""
HELD_OUT_SHARE = 0.68  # of the time; the rest continues on every patient
CONTINUATION_RATE = 0.45


def scans(folder: Path, names: list[str]) -> list[Stack]:
    pairs = [(folder / f"{name}.nii.gz", folder / f"{name}_labels.nii.gz") for name in names]
    return [stack for pair in pairs for stack in read_stacks(*pair, DRAWN)]


def public_data(everyone: bool) -> list[Stack]:
    folder = DATA / "scar" / "emidec"
    names = [name for part, cases in emidec_cases(folder).items() if everyone or part == "train" for name in cases]
    return scans(folder, names) + [stack for stack in public_stacks(DATA / "cine", everyone) if stack.drawn == HEART]


def with_scar_classes(cine_checkpoint: Path, file: Path) -> Path:
    """The cine network with two more classes, which start as unlikely kinds of muscle."""
    weights = load_checkpoint(cine_checkpoint)[0].state_dict()
    for name, handicap in (("head.weight", 0.0), ("head.bias", 2.0)):
        by_class = weights[name].unflatten(0, (1 + len(HEART), -1))
        muscle = by_class[Label.MYOCARDIUM, None]
        weights[name] = torch.cat([by_class, muscle - handicap, muscle - 2 * handicap]).flatten(0, 1)
    network = UNet(RECIPE)
    network.load_state_dict(weights)
    save_checkpoint(network, RECIPE, file)
    return file


def _run(stacks: list[Stack], minutes: float, folder: Path, start_from: Path | None, continuing: bool) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / "scar.pt"
    rate, seed = (CONTINUATION_RATE, 1) if continuing else (1.0, 0)
    regions = torch.tensor([[float(label in region) for label in RECIPE.labels[1:]] for region in REGIONS])
    train(stacks, RECIPE, minutes, checkpoint, start_from, rate, seed, EnhancementSampler, regions)
    export(checkpoint, folder / "scar.onnx")
    return checkpoint


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="folder for checkpoints and models")
    parser.add_argument("--own", type=Path, help="train on this folder's labels instead of the public sets")
    parser.add_argument("--minutes", type=float, default=48, help="time to train for, in all")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--cine", type=Path, help="start from this checkpoint of the cine network")
    start.add_argument("--start-from", type=Path, help="continue from this scar checkpoint, on every patient")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    torch.set_num_threads(given.threads)
    torch.set_flush_denormal(True)
    given.work.mkdir(parents=True, exist_ok=True)
    minutes, continuing = given.minutes, bool(given.start_from)
    start_from = with_scar_classes(given.cine, given.work / "start.pt") if given.cine else given.start_from
    if given.own:
        names = sorted(file.name.removesuffix("_labels.nii.gz") for file in given.own.glob("*_labels.nii.gz"))
        if not names:
            raise SystemExit(f"{given.own} holds no NAME_labels.nii.gz beside a NAME.nii.gz.")
        _run(scans(given.own, names), minutes, given.work, start_from, continuing)
        return
    if not continuing:
        start_from = _run(public_data(False), minutes * HELD_OUT_SHARE, given.work / "held-out", start_from, False)
        minutes *= 1 - HELD_OUT_SHARE
    _run(public_data(True), minutes, given.work, start_from, True)


if __name__ == "__main__":
    main()
