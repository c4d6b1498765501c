"""Point files."""

import json

import pytest

from chordae.core.errors import Refusal
from chordae.io.points import read_points

FCSV = "# Markups fiducial file version = 4.8\n{}\nnode_0,{},{},30,0,0,0,1,1,1,0,apex,,\n"


def markups(system, position, **more):
    points = [{"label": "apex", "position": position}, {"label": "unplaced", "positionStatus": "undefined"}]
    return json.dumps({"markups": [{"type": "Fiducial", "coordinateSystem": system, "controlPoints": points, **more}]})


def read(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    points = read_points(folder / name)
    return {name: {frame: at.tolist() for frame, at in frames.items()} for name, frames in points.items()}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "point,x,y,z\napex,1.5,-2,30"),
        ("a.csv", "\ufeffPoint;X;Y;Z\r\nApex;1,5;-2;30\r\n"),
        ("a.csv", 'Landmarks, 2nd reader,,\n\n,,,\nz,y,x,point,note\n\n30,-2,"1,5", apex ,"two\nlines"\n,,,,\n'),
        ("a.txt", "point\tx (mm)\ty (mm)\tz (mm)\tframe\rapex\t+1.5\t−2\t3e1\t\r"),
        ("a.csv", "point,x,y,z\n,mm,mm,mm\napex,１.５,-2,30"),
        ("a.csv", "label,r,a,s,defined\napex,-1.5,2,30,1"),
        ("a.fcsv", FCSV.format("# CoordinateSystem = 0", -1.5, 2)),
        ("a.fcsv", FCSV.format("", -1.5, 2)),
        ("a.fcsv", FCSV.format("# CoordinateSystem = LPS", 1.5, -2)),
        ("a.mrk.json", markups("LPS", [1.5, -2, 30])),
        ("a.mrk.json", "\ufeff" + markups("RAS", [-1.5, 2, 30])),
        ("a.mrk.json", markups("LPS", [1500, -2000, 30_000], coordinateUnits="um")),
    ],
)
def test_each_form_gives_the_same_point(name, text, tmp_path):
    assert read(tmp_path, name, text) == {"apex": {None: [1.5, -2, 30]}}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.fcsv", FCSV.format("", -1, -2).replace("apex,", "apex,frame 4")),
        ("a.csv", "label,l,p,s,defined,description\napex,1,2,30,1,frame 4"),
    ],
)
def test_a_point_keeps_its_frame_when_slicer_saves_it_in_another_format(name, text, tmp_path):
    assert read(tmp_path, name, text) == {"apex": {4: [1, 2, 30]}}


def test_thousands_beside_decimals(tmp_path):
    text = "point;x;y;z\napex;1,250;-1.088,5;1,088.5"
    assert read(tmp_path, "a.csv", text) == {"apex": {None: [1.25, -1088.5, 1088.5]}}


def test_frames_and_a_title_in_another_encoding(tmp_path):
    text = "Repères\npoint,frame,x,y,z\nLeft Hinge,0,1,2,3\nleft_hinge,4.0,1,2,4\n"
    assert read(tmp_path, "a.csv", text, "cp1252") == {"left_hinge": {0: [1, 2, 3], 4: [1, 2, 4]}}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "apex,1,2,3", "no header"),
        ("a.csv", "point,x,y,z\n", "no points"),
        ("a.csv", "point,x,y,z\napex,1,5,2,5,3,5", "line 2 has more values"),
        ("a.csv", "point,x,y,z\n\napex,1,nan,3", "line 3, column y"),
        ("a.csv", "point,x,y,z\napex,1,2", "column z"),
        ("a.csv", "point,x,y,z,x\napex,1,2,3,4", "x comes twice"),
        ("a.csv", "point,x,y,z,frame\napex,1,2,3,-1", "not a frame"),
        ("a.csv", "label,l,p,s,defined\napex,0,0,0,0", "line 2 was never placed"),
        ("a.csv", "point,x,y,z\napex,1,2,3\napex,1,2,4", "twice"),
        ("a.fcsv", FCSV.format("# CoordinateSystem = 2", 1, 2), "neither LPS nor RAS"),
        ("a.json", "[1, 2]", "not a 3D Slicer markups file"),
        ("a.json", '{"markups": [', "not valid JSON"),
    ],
)
def test_what_is_ambiguous_or_broken_names_the_file_and_the_cause(name, text, cause, tmp_path):
    with pytest.raises(Refusal, match=f"{name}.*{cause}"):
        read(tmp_path, name, text)
