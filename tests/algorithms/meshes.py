from chordae.algorithms.surfaces import area_vectors


def enclosed_volume(vertices, faces):
    return float((area_vectors(vertices, faces) * vertices[faces[:, 0]]).sum() / 3)
