"""How an image was acquired, in the same words for every vendor. Images that differ in this never share a stack."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from chordae.io.dicom import tags as t

NUMBER = r"\d+(?:[.,]\d+)?"
PHASE_IN_TEXT = re.compile(rf"(?<![\d.,])({NUMBER})\s*(%|ms\b)", re.IGNORECASE)
RANGE_IN_TEXT = re.compile(rf"(?<![\w.,]){NUMBER}\s*(?:%|ms)?\s*(?:-|–|to)\s*{NUMBER}\s*(?:%|ms\b)", re.IGNORECASE)
STRESS_WORDS = re.compile(r"stress|dobu|adeno|regad|dipyr|exerc|belast|\d+\s*(?:[uµ]g|mcg)")
AFTER_CONTRAST_WORDS = re.compile(r"(?<![a-z])(?:post|gd|gad[a-z]*|km)(?![a-z])")
PHASE_SENSITIVE_TYPES = {"P", "R", "PHASE", "REAL", "PSIR", "CR", "R_IR", "P_IR", "PHASE MAP"}


@dataclass(frozen=True)
class Protocol:
    modality: str
    thickness: float
    sequence: str
    """The pulse sequence or the reconstruction kernel, with the echo's number."""
    component: str
    """`magnitude` or `phase-sensitive`; for echo, the data type."""
    inversion: bool
    spin_echo: bool
    contrast: bool
    stress: str
    """The words that say so, if the heart was under stress."""
    special: str
    """What makes it no plain picture of anatomy, such as `a scout`; empty otherwise."""
    description: str = field(compare=False)

    @property
    def words(self) -> str:
        """The description without its numbers, which differ between the slices or phases of one scan."""
        return re.sub(r"[\d\W_]+", "", self.description)


_SOURCES = (
    *(t.MODALITY, t.SLICE_THICKNESS, t.IMAGE_TYPE, t.FRAME_TYPE, t.COMPLEX_COMPONENT, t.DATA_TYPE, t.CHARACTER_SET),
    *(t.SERIES_DESCRIPTION, t.PROTOCOL_NAME, t.CONTRAST_AGENT, t.KERNEL, t.SCANNING_SEQUENCE, t.SEQUENCE_NAME),
    *(t.PULSE_SEQUENCE_NAME, t.ECHO_PULSE_SEQUENCE, t.ECHO_NUMBER, t.INVERSION_TIME, t.INVERSION_TIMES),
    *(t.INVERSION_RECOVERY, t.PHASE_CONTRAST, t.TAGGING, t.MANUFACTURER, t.GE_IMAGE_TYPE),
)


def protocol_of(tags: t.Tags) -> Protocol:
    return _protocol(*map(tags.get, _SOURCES))


def inversion_ms(tags: t.Tags) -> float:
    return t.number(tags, t.INVERSION_TIME) or t.number(tags, t.INVERSION_TIMES) or 0.0


@lru_cache(maxsize=1024)
def phase_in(description: str) -> tuple[float, str] | None:
    """The last phase that a description names, as in `CorCTA 40%` or `300 ms`, with its unit."""
    found = PHASE_IN_TEXT.findall(description)
    return (float(found[-1][0].replace(",", ".")), found[-1][1].lower()) if found else None


@lru_cache(maxsize=4096)
def _protocol(*raw: bytes | None) -> Protocol:
    tags = {tag: value for tag, value in zip(_SOURCES, raw, strict=True) if value}
    modality, description = t.code(tags, t.MODALITY), t.text(tags, t.SERIES_DESCRIPTION)
    words = f"{description} {t.text(tags, t.PROTOCOL_NAME)}".lower()
    types = [part.strip() for part in (t.code(tags, t.FRAME_TYPE) or t.code(tags, t.IMAGE_TYPE)).split("\\")[2:]]
    scanning = t.code(tags, t.SCANNING_SEQUENCE)
    name = t.code(tags, t.SEQUENCE_NAME) or t.code(tags, t.PULSE_SEQUENCE_NAME)
    inversion = "IR" in scanning or inversion_ms(tags) > 0 or t.code(tags, t.INVERSION_RECOVERY) == "YES"
    phase_sensitive = PHASE_SENSITIVE_TYPES.intersection([*types, t.code(tags, t.COMPLEX_COMPONENT)])
    # GE gives every component the same image type, and numbers it privately: 0 is magnitude.
    ge_component = (
        t.code(tags, t.MANUFACTURER).startswith("GE") and modality == "MR" and t.number(tags, t.GE_IMAGE_TYPE)
    )
    # Digits in a sequence's name count its segments, which follow the heart rate from slice to slice.
    sequence = (scanning, re.sub(r"\d+", "", name), t.code(tags, t.KERNEL), t.number(tags, t.ECHO_NUMBER) or 1)
    # Protocols are named for the whole examination, so a description that says "rest" overrules them.
    at_rest = re.search(r"(?<![a-z])(rest|baseline)", description.lower())
    agent = t.code(tags, t.CONTRAST_AGENT) not in ("", "NONE", "NO")
    return Protocol(
        modality=modality,
        thickness=round(t.number(tags, t.SLICE_THICKNESS) or 0, 1) if modality == "MR" else 0,
        sequence=" ".join(map(str, sequence)),
        component=t.code(tags, t.DATA_TYPE) or ("phase-sensitive" if phase_sensitive or ge_component else "magnitude"),
        inversion=inversion,
        spin_echo="SE" in scanning or t.code(tags, t.ECHO_PULSE_SEQUENCE) == "SPIN",
        contrast=agent or (modality == "MR" and bool(AFTER_CONTRAST_WORDS.search(words))),
        stress="" if at_rest else " ".join(sorted(set(STRESS_WORDS.findall(words)))),
        special=_special(tags, types, name),
        description=description,
    )


def _special(tags: t.Tags, types: list[str], sequence_name: str) -> str:
    if "LOCALIZER" in types:
        return "a scout"
    if {"SCREEN SAVE", "SCREENSAVE", "MIP", "MAX_IP", "MINIP", "VRT", "PROJECTION IMAGE", "CPR"}.intersection(types):
        return "a rendering or projection"
    if any(re.search(r"(?<!PHASE )MAP$|^(T1|T2|T2_STAR|ADC|ECV)$", kind) for kind in types):
        return "a parameter map"
    if t.code(tags, t.PHASE_CONTRAST) == "YES" or re.search(r"_V\d+", sequence_name) or "VELOCITY" in types:
        return "a flow measurement"
    if t.code(tags, t.TAGGING) in ("GRID", "LINE"):
        return "a tagged scan"
    return ""
