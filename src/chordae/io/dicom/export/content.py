"""The kinds of item in a structured report's tree (PS3.3 section C.17.3)."""

from typing import Any

from chordae.core.arrays import Points
from chordae.io.dicom.export.codes import Code
from chordae.io.dicom.export.encoding import item
from chordae.io.dicom.export.headers import Reference
from chordae.io.dicom.export.references import referenced

CONTAINS, CONTEXT, MODIFIER = "CONTAINS", "HAS OBS CONTEXT", "HAS CONCEPT MOD"
"""How an item relates to its parent."""


def _named(kind: str, name: Code, relationship: str = CONTAINS, **value: Any) -> bytes:
    return item(RelationshipType=relationship, ValueType=kind, ConceptNameCodeSequence=name, **value)


def text(name: Code, value: str, relationship: str = CONTAINS) -> bytes:
    return _named("TEXT", name, relationship, TextValue=value)


def code(name: Code, value: Code, relationship: str = CONTAINS) -> bytes:
    return _named("CODE", name, relationship, ConceptCodeSequence=value)


def uid(name: Code, value: str) -> bytes:
    return _named("UIDREF", name, CONTEXT, UID=value)


def number(name: Code, value: float, unit: Code, children: list[bytes]) -> bytes:
    measured = item(NumericValue=value, FloatingPointValue=value, MeasurementUnitsCodeSequence=unit)
    return _named("NUM", name, MeasuredValueSequence=measured, ContentSequence=children)


def image(name: Code, reference: Reference, segment: int | None = None) -> bytes:
    return _named("IMAGE", name, ReferencedSOPSequence=referenced(reference, ReferencedSegmentNumber=segment))


def path(name: Code, points: Points, frame_of_reference: str) -> bytes:
    return _named(
        "SCOORD3D",
        name,
        GraphicType={1: "POINT", 2: "MULTIPOINT"}.get(len(points), "POLYLINE"),
        GraphicData=points.ravel().tolist(),
        ReferencedFrameOfReferenceUID=frame_of_reference,
    )


def container(name: Code, children: list[bytes], template: int | None = None, continuous: bool = True) -> bytes:
    return item(RelationshipType=CONTAINS, **root(name, children, template, continuous))


def root(name: Code, children: list[bytes], template: int | None, continuous: bool = True) -> dict[str, Any]:
    """A container's attributes. Those of the outermost stand among the object's own."""
    return {
        "ValueType": "CONTAINER",
        "ConceptNameCodeSequence": name,
        "ContinuityOfContent": "CONTINUOUS" if continuous else "SEPARATE",
        "ContentTemplateSequence": template and item(MappingResource="DCMR", TemplateIdentifier=template),
        "ContentSequence": children,
    }
