"""Train the short-axis cine network.

    python -m training.cine WORK                      # both runs behind the shipped model
    python -m training.cine WORK --own FOLDER         # on NAME.nii.gz and NAME_labels.nii.gz pairs

The public recipe writes WORK/held-out/cine.onnx, which has seen no validation or test patient and is the one to
score, and then continues on everyone into WORK/cine.onnx. Name either folder in CHORDAE_MODELS to use its model.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.tables import DATA
from chordae.core.labels import Label
from training.cine_atria import basal_stacks
from training.cine_data import acdc_patients, sunnybrook_patients
from training.cine_sampler import CineSampler
from training.network.data import Recipe, Stack, labelled_scans, patients_to_train_on, read_scan
from training.network.runs import command_line, run, run_public, set_up
from training.network.train import Task

ACDC, SUNNYBROOK = DATA / "cine" / "acdc", DATA / "cine" / "sunnybrook"
HEART = (int(Label.LV), int(Label.MYOCARDIUM), int(Label.RV))
RECIPE = Recipe(labels=(0, *HEART), wall_label=int(Label.MYOCARDIUM), slice_dice=0.5)
TASK = Task("cine", RECIPE, CineSampler, continuation_rate=0.2)
# Systole is where contours are hard and where the ejection fraction's error arises.
ACDC_SYSTOLE_WEIGHT = 1.5
SUNNYBROOK_WEIGHTS = {"ed": 0.6, "es": 2.0}
SIMULATED_PATIENTS = 36
HELD_OUT_SHARE = 0.95  # of the time; the rest continues on every patient


def public_stacks(everyone: bool) -> list[Stack]:
    stacks = acdc_stacks(everyone, ACDC_SYSTOLE_WEIGHT)
    for patient in patients_to_train_on(sunnybrook_patients(SUNNYBROOK), everyone):
        for phase, weight in SUNNYBROOK_WEIGHTS.items():
            stacks += read_scan(SUNNYBROOK, f"{patient}_{phase}", HEART[:1], weight)
    return stacks + [stack for seed in range(SIMULATED_PATIENTS) for stack in basal_stacks(seed)]


def acdc_stacks(everyone: bool, systole_weight: float) -> list[Stack]:
    stacks = []
    for patient in patients_to_train_on(acdc_patients(ACDC), everyone):
        diastole, systole = read_scan(ACDC, patient, HEART)
        stacks += [diastole, replace(systole, weight=systole_weight), *_continued_into_the_atria(diastole, systole)]
    return stacks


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
    stacks = []
    for name in labelled_scans(folder):
        for stack in read_scan(folder, name, HEART):
            drawn = tuple(label for label in HEART if np.any(stack.labels == label))
            if not drawn:
                raise SystemExit(f"{name} has none of the labels 1 (LV), 2 (myocardium) and 3 (RV).")
            stacks.append(replace(stack, drawn=drawn))
    return stacks


def main() -> None:
    parser = command_line(__doc__, minutes=180)
    parser.add_argument("--own", type=Path, help="train on this folder's labels instead of the public sets")
    parser.add_argument("--start-from", type=Path, help="continue from this checkpoint, on every patient")
    given = set_up(parser)
    if given.own:
        run(TASK, own_stacks(given.own), given.minutes, given.work, given.start_from, bool(given.start_from))
    else:
        run_public(TASK, public_stacks, HELD_OUT_SHARE, given, given.start_from)


if __name__ == "__main__":
    main()
