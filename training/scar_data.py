"""EMIDEC's cases, and which of them are kept out of training."""

from pathlib import Path

# Places in every nine cases of a group (normal or infarct), in order of name. Test cases are never used for tuning.
CYCLE = 9
TEST_PLACES = (1, 6)
VALIDATION_PLACES = (4,)


def emidec_cases(folder: Path) -> dict[str, list[str]]:
    """Case names under "train", "validation" and "test"."""
    parts: dict[str, list[str]] = {"train": [], "validation": [], "test": []}
    for group in "NP":
        for place, file in enumerate(sorted(folder.glob(f"{group}*_labels.nii.gz"))):
            turn = place % CYCLE
            part = "test" if turn in TEST_PLACES else "validation" if turn in VALIDATION_PLACES else "train"
            parts[part].append(file.name.removesuffix("_labels.nii.gz"))
    return parts
