"""Train the mitral network, on simulated long-axis views.

    python -m training.mitral WORK --cine CINE_WORK/cine.pt

Writes WORK/mitral.onnx. Name WORK in CHORDAE_MODELS to use it. No real long-axis MRI is read.
"""

import argparse
import pickle
from functools import partial
from pathlib import Path

import torch

from benchmarks.tables import DATA
from chordae.core.labels import Label
from chordae.core.long_axis import HINGE_LABELS
from training.cine import HEART
from training.cine_data import acdc_patients
from training.mitral_data import CHAMBERS, FIRST_SEED, Sample, ct_samples, simulated_samples
from training.mitral_sampler import LongAxisSampler
from training.network.data import Recipe, Stack, read_stacks
from training.network.export import export
from training.network.train import load_checkpoint, save_checkpoint, train
from training.network.unet import UNet

RECIPE = Recipe(labels=(0, *CHAMBERS, *HINGE_LABELS), context_mm=0.0)
NAMED_HINGES = tuple((label,) for label in HINGE_LABELS)
REGIONS = (*((label,) for label in CHAMBERS), *NAMED_HINGES, *[HINGE_LABELS] * 8)
"""What Dice is taken over. Finding a hinge at all counts most."""
CT_SAMPLES = 400
CONTINUATION_RATE = 0.5


def short_axis_stacks() -> list[Stack]:
    folder = DATA / "cine" / "acdc"
    names = [name for part in acdc_patients(folder).values() for name in part]
    pairs = [(folder / f"{name}.nii.gz", folder / f"{name}_labels.nii.gz") for name in names]
    return [stack for pair in pairs for stack in read_stacks(*pair, HEART)]


def simulated_pool(folder: Path, hearts: int) -> list[Sample]:
    """Kept in `folder`, since a heart takes over a second to make."""
    folder.mkdir(parents=True, exist_ok=True)
    samples = []
    for seed in range(FIRST_SEED, FIRST_SEED + hearts):
        file = folder / f"{seed}.pickle"
        if not file.exists():
            file.write_bytes(pickle.dumps(simulated_samples(seed)))
        samples += pickle.loads(file.read_bytes())
    return samples


def from_cine(cine_checkpoint: Path, file: Path) -> Path:
    """The cine network with one input slice. Atria and aorta start as unlikely blood, and hinges as unlikely muscle."""
    weights = load_checkpoint(cine_checkpoint)[0].state_dict()
    weights["stem.0.0.weight"] = weights["stem.0.0.weight"].sum(1, keepdim=True)
    like = [0, *HEART, Label.LV, Label.RV, Label.LV, *[Label.MYOCARDIUM] * len(HINGE_LABELS)]
    for name, handicap in (("head.weight", 0.0), ("head.bias", 2.0)):
        by_class = weights[name].unflatten(0, (1 + len(HEART), -1))[like]
        by_class[1 + len(HEART) :] = 0.5 * by_class[1 + len(HEART) :] - handicap
        weights[name] = by_class.flatten(0, 1)
    network = UNet(RECIPE)
    network.load_state_dict(weights)
    save_checkpoint(network, RECIPE, file)
    return file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="folder for simulated slices, checkpoints and the model")
    parser.add_argument("--minutes", type=float, default=32, help="time to train for")
    parser.add_argument("--hearts", type=int, default=130, help="how many patients to simulate")
    start = parser.add_mutually_exclusive_group(required=True)
    start.add_argument("--cine", type=Path, help="start from this checkpoint of the cine network")
    start.add_argument("--start-from", type=Path, help="continue from this mitral checkpoint")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    torch.set_num_threads(given.threads)
    torch.set_flush_denormal(True)
    pools = {
        "simulated": simulated_pool(given.work / "slices", given.hearts),
        "ct": ct_samples(DATA / "ct", CT_SAMPLES),
    }
    start_from = given.start_from or from_cine(given.cine, given.work / "start.pt")
    rate, seed = (CONTINUATION_RATE, 1) if given.start_from else (1.0, 0)
    regions = torch.tensor([[float(label in region) for label in RECIPE.labels[1:]] for region in REGIONS])
    checkpoint, sampler = given.work / "mitral.pt", partial(LongAxisSampler, pools=pools)
    train(short_axis_stacks(), RECIPE, given.minutes, checkpoint, start_from, rate, seed, sampler, regions)
    export(checkpoint, given.work / "mitral.onnx")


if __name__ == "__main__":
    main()
