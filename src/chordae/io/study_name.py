"""What a study is called, from its path."""

import os
import re
from pathlib import Path

STUDY_ENDING = re.compile(r"(?i)(?<=.)\.(nii\.gz|nii|nrrd|nhdr|zip|dcm)$")


def bare_name(path: Path) -> str:
    return STUDY_ENDING.sub("", os.fsencode(path.name).decode(errors="replace"))
