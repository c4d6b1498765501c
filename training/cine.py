"""Train the short-axis cine network.

    python -m training.cine WORK                      # both runs behind the shipped model
    python -m training.cine WORK --own FOLDER         # on NAME.nii.gz and NAME_labels.nii.gz pairs

The public recipe writes WORK/held-out/cine.onnx, which has seen no validation or test patient and is the one to
score, and then continues on everyone into WORK/cine.onnx. Name either folder in CHORDAE_MODELS to use its model.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.tables import DATA
from chordae.core.labels import Label
from training.cine_atria import basal_stacks
from training.cine_data import acdc_patients, sunnybrook_patients
from training.cine_sampler import CineSampler
from training.network.data import Recipe, Stack, read_stacks
from training.network.export import export
from training.network.train import train

HEART = (int(Label.LV), int(Label.MYOCARDIUM), int(Label.RV))
RECIPE = Recipe(labels=(0, *HEART), wall_label=int(Label.MYOCARDIUM), slice_dice=0.5)
# Systole is where contours are hard and where the ejection fraction's error arises.
ACDC_SYSTOLE_WEIGHT = 1.5
SUNNYBROOK_WEIGHTS = {"ed": 0.6, "es": 2.0}
SIMULATED_PATIENTS = 36
HELD_OUT_SHARE = 0.95  # of the time; the rest continues on every patient
CONTINUATION_RATE = 0.2


def public_stacks(folder: Path, everyone: bool) -> list[Stack]:
    def chosen(parts: dict[str, list[str]]) -> list[str]:
        return [patient for part, patients in parts.items() if everyone or part == "train" for patient in patients]

    stacks = []
    for patient in chosen(acdc_patients(folder / "acdc")):
        diastole, systole = read_stacks(*_pair(folder / "acdc", patient), HEART)
        stacks += [
            diastole,
            replace(systole, weight=ACDC_SYSTOLE_WEIGHT),
            *_continued_into_the_atria(diastole, systole),
        ]
    for patient in chosen(sunnybrook_patients(folder / "sunnybrook")):
        for phase, weight in SUNNYBROOK_WEIGHTS.items():
            stacks += read_stacks(*_pair(folder / "sunnybrook", f"{patient}_{phase}"), HEART[:1], weight)
    return stacks + [stack for seed in range(SIMULATED_PATIENTS) for stack in basal_stacks(seed)]


def _continued_into_the_atria(diastole: Stack, systole: Stack) -> list[Stack]:
    """The diastolic base with an atrial slice before it, where systole has pulled the atria into the first slice.

    ACDC's stacks mostly begin at the diastolic base, and clinical ones go further.
    """
    if np.any(systole.labels[0] == Label.LV) or not np.any(diastole.labels[0] == Label.LV):
        return []
    image = np.concatenate([systole.image[:1], diastole.image])
    labels = np.concatenate([systole.labels[:1], diastole.labels])
    only_the_seam = (np.arange(len(image)) < 2).astype(float)
    return [Stack(image, labels, diastole.spacing, HEART, only_the_seam)]


def own_stacks(folder: Path) -> list[Stack]:
    """A label that a frame lacks altogether is taken as not drawn, rather than as absent."""
    names = sorted(file.name.removesuffix("_labels.nii.gz") for file in folder.glob("*_labels.nii.gz"))
    if not names:
        raise SystemExit(f"{folder} holds no NAME_labels.nii.gz beside a NAME.nii.gz.")
    stacks = []
    for name in names:
        for stack in read_stacks(*_pair(folder, name), HEART):
            drawn = tuple(label for label in HEART if np.any(stack.labels == label))
            if not drawn:
                raise SystemExit(f"{name} has none of the labels 1 (LV), 2 (myocardium) and 3 (RV).")
            stacks.append(Stack(stack.image, stack.labels, stack.spacing, drawn))
    return stacks


def _pair(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / f"{name}.nii.gz", folder / f"{name}_labels.nii.gz"


def _run(stacks: list[Stack], minutes: float, folder: Path, start_from: Path | None) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / "cine.pt"
    rate, seed = (CONTINUATION_RATE, 1) if start_from else (1.0, 0)
    train(stacks, RECIPE, minutes, checkpoint, start_from, rate, seed, CineSampler)
    export(checkpoint, folder / "cine.onnx")
    return checkpoint


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="folder for checkpoints and models")
    parser.add_argument("--own", type=Path, help="train on this folder's labels instead of the public sets")
    parser.add_argument("--minutes", type=float, default=180, help="time to train for, in all")
    parser.add_argument("--start-from", type=Path, help="continue from this checkpoint, on every patient")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    torch.set_num_threads(given.threads)
    torch.set_flush_denormal(True)
    minutes, start_from = given.minutes, given.start_from
    if not given.own and not start_from:
        stacks = public_stacks(DATA / "cine", everyone=False)
        start_from = _run(stacks, minutes * HELD_OUT_SHARE, given.work / "held-out", None)
        minutes *= 1 - HELD_OUT_SHARE
    stacks = own_stacks(given.own) if given.own else public_stacks(DATA / "cine", everyone=True)
    _run(stacks, minutes, given.work, start_from)


if __name__ == "__main__":
    main()
