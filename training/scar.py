"""Train the late-enhancement network.

    python -m training.scar WORK --cine CINE_WORK/held-out/cine.pt    # both runs behind the shipped model
    python -m training.scar WORK --own FOLDER                         # on NAME.nii.gz and NAME_labels.nii.gz pairs

The public recipe writes WORK/held-out/scar.onnx, which has seen no validation or test patient and is the one to
score, and then continues on everyone into WORK/scar.onnx. Name either folder in CHORDAE_MODELS to use its model.
"""

from pathlib import Path

from benchmarks.tables import DATA
from chordae.core.labels import Label
from training.cine import HEART, acdc_stacks
from training.network.data import Recipe, Stack, labelled_scans, patients_to_train_on, read_scan
from training.network.runs import NewClass, command_line, from_cine, run, run_public, set_up
from training.network.train import Task
from training.scar_data import emidec_cases
from training.scar_sampler import EnhancementSampler
from training.scar_simulation import WALL

RECIPE = Recipe(labels=(0, *HEART, *WALL[1:]), pixel_mm=1.2, patch_pixels=112, wall_label=int(Label.MYOCARDIUM))
DRAWN = (int(Label.LV), *WALL)
"""The right ventricle, which orients the segments, is learnt from the simulated scans alone."""
REGIONS = ((Label.LV,), (Label.RV,), WALL, WALL, WALL[:1], WALL[1:], WALL[1:], WALL[2:])
"""What Dice is taken over. The whole wall and the whole scar count twice."""
TASK = Task("scar", RECIPE, EnhancementSampler, continuation_rate=0.45, regions=REGIONS)
NEW_CLASSES = (NewClass(Label.MYOCARDIUM, 1.0, 2.0), NewClass(Label.MYOCARDIUM, 1.0, 4.0))
"""Scar and no-reflow start as unlikely kinds of muscle."""
HELD_OUT_SHARE = 0.68  # of the time; the rest continues on every patient


def scans(folder: Path, names: list[str]) -> list[Stack]:
    return [stack for name in names for stack in read_scan(folder, name, DRAWN)]


def public_stacks(everyone: bool) -> list[Stack]:
    folder = DATA / "scar" / "emidec"
    return scans(folder, patients_to_train_on(emidec_cases(folder), everyone)) + acdc_stacks(
        everyone, systole_weight=1.0
    )


def main() -> None:
    parser = command_line(__doc__, minutes=48)
    parser.add_argument("--own", type=Path, help="train on this folder's labels instead of the public sets")
    starts = parser.add_mutually_exclusive_group()
    starts.add_argument("--cine", type=Path, help="start from this checkpoint of the cine network")
    starts.add_argument("--start-from", type=Path, help="continue from this scar checkpoint, on every patient")
    given = set_up(parser)
    start = from_cine(given.cine, RECIPE, NEW_CLASSES, given.work) if given.cine else given.start_from
    if given.own:
        run(TASK, scans(given.own, labelled_scans(given.own)), given.minutes, given.work, start, bool(given.start_from))
    else:
        run_public(TASK, public_stacks, HELD_OUT_SHARE, given, start)


if __name__ == "__main__":
    main()
