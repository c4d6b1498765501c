"""Users' tables."""

import numpy as np
import pytest

from chordae.core.errors import Refusal
from chordae.io.study_tables import match_studies, read_study_table, study_names


def read(folder, text, encoding="utf-8"):
    (folder / "a.csv").write_bytes(text.encode(encoding))
    table = read_study_table(folder / "a.csv")
    return study_names(table), np.nan_to_num(table.numbers("area"), nan=-1).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "study,area\n007,1250.5\n#2,",
        "\ufeffsep=;\r\nStudy;Area (mm²)\r\n007;1.250,5\r\n;\r\n#2;NA\r\n",
        'Study,,\n\n,area,case\n1,"1,250.5",007\n,area,case\n2,n/a,#2',
        "study\tarea\n-\tmm²\n# a remark\n007\t1 250,500\n#2",
        "study;area;other\n007;1250,500;x\n#2;;",
    ],
)
def test_each_form_gives_the_same_table(text, tmp_path):
    assert read(tmp_path, text) == (["007", "#2"], [1250.5, -1])


@pytest.mark.parametrize("text", ["study,area\na,1.250", "study;area\na;1,250", 'study,area,b\na,"1,250","0,5"'])
def test_three_decimals_in_the_table_s_own_style(text, tmp_path):
    assert read(tmp_path, text)[1] == [1.25]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('study,area\na,"1,250"\nb,980', "line 2, column area.*thousands or decimals"),
        ("study;area\na;980,5\nb;1.250", "line 3, column area.*thousands or decimals"),
        ("study;area\na;980\nb;1.250", "thousands or decimals"),
        ("study,area\na,12,5", "line 2 has more values"),
        ("study,area\na,inf", "not a number"),
        ("study,area,Area\na,1,2", "area comes twice"),
        ("study,area\n,1", "line 2 names no study"),
        ('study,area,note\na,1,"5 cm\nb,2,\nc,3,', "quotation mark"),
        ("name,area\na,1", "no header"),
    ],
)
def test_what_is_ambiguous_names_the_line_and_the_cause(text, cause, tmp_path):
    with pytest.raises(Refusal, match=cause):
        read(tmp_path, text)


def test_utf_16_is_refused(tmp_path):
    with pytest.raises(Refusal, match="UTF-8"):
        read(tmp_path, "study,area\na,1", "utf-16")


def test_names_match_loosely_only_where_that_is_unmistakable():
    matched = match_studies(["007", "Anna", "01", "001", "b", "B"], ["7", "anna.nii.gz", "1", "b"])
    assert matched == {"007": "7", "Anna": "anna.nii.gz", "b": "b"}
