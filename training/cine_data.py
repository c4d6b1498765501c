"""The public cine sets, and which of their patients are kept out of training."""

import csv
from collections import defaultdict
from pathlib import Path

# Places within each diagnosis group, in order of name. Test patients are never used for tuning.
ACDC_TEST_PLACES = (1, 6, 11)
ACDC_VALIDATION_PLACES = (8,)
SUNNYBROOK_TEST = (
    "SC-HF-I-01",  # this and the next are also the two whole GE studies
    "SC-HF-I-04",
    "SC-HF-NI-11",
    "SC-HF-NI-33",
    "SC-HYP-07",
    "SC-HYP-37",
    "SC-N-05",
    "SC-N-10",
)


def acdc_patients(folder: Path) -> dict[str, list[str]]:
    """ACDC's patients under "train", "validation" and "test", stratified by diagnosis."""
    groups = defaultdict(list)
    with (folder / "cases.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            groups[row["group"]].append(row["case"])
    parts: dict[str, list[str]] = {"train": [], "validation": [], "test": []}
    for patients in groups.values():
        for place, patient in enumerate(sorted(patients)):
            if place in ACDC_TEST_PLACES:
                parts["test"].append(patient)
            else:
                parts["validation" if place in ACDC_VALIDATION_PLACES else "train"].append(patient)
    return parts


def sunnybrook_patients(folder: Path) -> dict[str, list[str]]:
    """Sunnybrook's patients under "train" and "test"."""
    patients = sorted(file.name.removesuffix("_ed.nii.gz") for file in folder.glob("*_ed.nii.gz"))
    return {
        "train": [patient for patient in patients if patient not in SUNNYBROOK_TEST],
        "test": [patient for patient in patients if patient in SUNNYBROOK_TEST],
    }
