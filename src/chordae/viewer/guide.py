"""What the page calls each point and outline, and one line on where each point belongs."""

from chordae.report.colours import colour_of

TITLES = {
    "non_hinge": "Non-coronary hinge",
    "left_hinge": "Left coronary hinge",
    "right_hinge": "Right coronary hinge",
    "left_right_commissure": "Left–right commissure",
    "right_non_commissure": "Right–non commissure",
    "non_left_commissure": "Non–left commissure",
    "lv_seed": "Ventricle seed",
    "anterior_insertion": "Anterior RV insertion",
    "inferior_insertion": "Inferior RV insertion",
    "lv_endocardium": "LV endocardium",
    "lv_epicardium": "LV epicardium",
    "rv_endocardium": "RV endocardium",
    "no_reflow": "No-reflow",
}
HELP = {
    "left_hinge": "The lowest point of the left coronary cusp's attachment, below the left main artery.",
    "right_hinge": "The lowest point of the right coronary cusp's attachment, the most anterior of the three.",
    "non_hinge": "The lowest point of the non-coronary cusp's attachment, facing the atrial septum.",
    "left_trigone": "Where the mitral annulus leaves the aortic root, on the side of the atrial appendage.",
    "right_trigone": "Where the mitral annulus leaves the aortic root, on the side of the septum.",
    "apex": "The tip of the left ventricle's cavity, farthest from the mitral valve.",
    "lv_seed": "The middle of the left ventricle's cavity, in a slice halfway to the apex.",
    "anterior_insertion": "Where the right ventricle's wall joins the left one at the front of the septum.",
    "inferior_insertion": "Where the right ventricle's wall joins the left one by the diaphragm.",
    "2ch_anterior": "The leaflet's hinge on the anterior wall, below the atrial appendage.",
    "2ch_inferior": "The leaflet's hinge on the inferior wall, by the coronary sinus.",
    "3ch_anteroseptal": "The anterior leaflet's hinge, where it meets the aortic root.",
    "3ch_inferolateral": "The posterior leaflet's hinge, across from the aorta.",
    "4ch_septal": "The anterior leaflet's hinge on the septum.",
    "4ch_lateral": "The posterior leaflet's hinge on the lateral wall.",
    "left_right_commissure": "The top of the line where the left and right cusps meet, facing the pulmonary valve.",
    "right_non_commissure": "The top of the line where the right and non-coronary cusps meet, by the tricuspid valve.",
    "non_left_commissure": "The top of the line where the non-coronary and left cusps meet, above the mitral valve.",
}
COLOURS = {
    "anterior_insertion": "#ff9f43",
    "inferior_insertion": "#f78fe0",
    "lv_seed": "#ffffff",
    "remote_muscle": "#21d4fd",
}


def describe_part(name: str) -> dict[str, str]:
    words = name.replace("_", " ")
    title = TITLES.get(name, words[0].upper() + words[1:])
    return {"name": name, "title": title, "help": HELP.get(name, ""), "colour": COLOURS.get(name, colour_of(name))}
