"""The export's own tables and bytes, against pydicom's dictionaries and its reader."""

import io

import pytest
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.filereader import read_dataset
from pydicom.sr.codedict import codes as standard

from chordae.io.dicom.export import codes
from chordae.io.dicom.export.attributes import ATTRIBUTES
from chordae.io.dicom.export.encoding import item


def test_attributes_have_their_standard_tag_and_representation():
    for keyword, (group, element, vr) in ATTRIBUTES.items():
        assert tag_for_keyword(keyword) == group << 16 | element, keyword
        assert vr in dictionary_VR(keyword).split(" or "), keyword


def test_codes_have_their_standard_meaning():
    ours = {code for code in vars(codes).values() if isinstance(code, codes.Code)}
    schemes = (standard.SCT, standard.DCM, standard.LN, standard.UCUM)
    theirs = {code[:3] for scheme in schemes for code in scheme.concepts.values()}
    # pydicom lists only the codes of context groups. highdicom's templates spell these so.
    assert ours - theirs == {codes.ENGLISH, codes.QUALITATIVE_EVALUATIONS, codes.FINDING_CATEGORY}


@pytest.mark.parametrize("value", [0.0, -1e-12, -1.23456789e-5, 1 / 3, -1234.56789012, 123456.7891, -1.23456789e17])
def test_decimal_strings_fit_their_16_characters(value):
    read = read_dataset(io.BytesIO(item(NumericValue=value)), is_implicit_VR=False, is_little_endian=True)
    assert len(read.NumericValue.original_string) <= 16
    assert read.NumericValue == pytest.approx(value, rel=1e-9, abs=1e-8)
