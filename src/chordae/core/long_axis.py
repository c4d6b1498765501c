"""The names of the long-axis views and of the mitral points in them."""

WALLS = {"2ch": ("anterior", "inferior"), "3ch": ("anteroseptal", "inferolateral"), "4ch": ("septal", "lateral")}
VIEW_POINTS = {view: (f"{view}_{first}", f"{view}_{second}") for view, (first, second) in WALLS.items()}
POINT_NAMES = tuple(name for names in VIEW_POINTS.values() for name in names)
"""P0 to P5 of the features."""
AROUND_THE_RING = (0, 2, 4, 1, 3, 5)
"""The points in order, from the anterior wall by way of the septum."""
VIEW_NAMES = {"2ch": "two-chamber", "3ch": "three-chamber", "4ch": "four-chamber"}
SHORT_AXIS = "short-axis"
HINGE_LABELS = (11, 12, 13, 14, 15, 16)
"""The points' classes in the mitral network, after those of the chambers."""
