"""How the cusps' results are shown."""

from chordae.core.result import Layout

LAYOUT = Layout(
    title="Aortic cusps",
    names={
        "orifice_area": "Orifice area",
        "orifice_clear_area": "Orifice area, clear of tissue",
        "orifice_mean_diameter": "Orifice mean diameter",
        "orifice_height": "Valve height",
        "aortic_annulus_area": "Aortic annulus area",
        "aortic_annulus_mean_diameter": "Aortic annulus mean diameter",
        "left_cusp_area": "Left cusp area",
        "non_cusp_area": "Non-coronary cusp area",
        "right_cusp_area": "Right cusp area",
        "cusp_thickness": "Cusp thickness",
        "left_cusp_thickness": "Left cusp thickness",
        "non_cusp_thickness": "Non-coronary cusp thickness",
        "right_cusp_thickness": "Right cusp thickness",
    },
    headline=(
        "orifice_area",
        "aortic_annulus_area",
        "aortic_annulus_mean_diameter",
        "orifice_height",
        "cusp_thickness",
    ),
    notes=(
        "The orifice is the outline of the free edges, midway through their thickness, projected onto its plane. The "
        "clear area is the gap between the cusps seen along the valve's axis. Neither is a Doppler effective area.",
        "The annulus is the circle through the three hinges, the lowest points of the cusps' attachments. It does not "
        "show how oval the annulus is. Mean diameters are those of circles of the same area.",
        "Valve height runs from the annulus to the middle of the free edges. A cusp's area is that of its mid-surface.",
        "Thickness is that of the cusps as imaged. Echo blurs them, so it exceeds the tissue's own.",
    ),
)
