from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from chordae.algorithms.label_fusion import Fusion, disputed, joint_fusion
from chordae.algorithms.warps import likeliest


def by_the_paper(target, images, labels, fusion):
    """One voxel at a time."""
    reach = fusion.patch + fusion.search
    mask, votes = disputed(labels), np.zeros((3, *np.add(target.shape, 2 * reach)))
    target, *images = (np.pad(volume.astype(float), reach, mode="edge") for volume in (target, *images))
    labels = [np.pad(volume, reach, mode="edge") for volume in labels]

    def cube(at):
        return tuple(slice(n - fusion.patch, n + fusion.patch + 1) for n in at)

    def patch(volume, at):
        values = volume[cube(at)].ravel()
        return (values - values.mean()) / np.sqrt(values.var() + fusion.noise)

    moves = np.array(list(product(range(-fusion.search, fusion.search + 1), repeat=3)))
    for at in np.argwhere(mask) + reach:
        own = patch(target, at)
        best = [max(at + moves, key=lambda there, image=image: patch(image, there) @ own) for image in images]
        errors = np.abs([patch(image, there) - own for image, there in zip(images, best, strict=True)])
        system = (errors @ errors.T / len(own)) ** fusion.power + fusion.ridge * np.eye(len(images))
        weights = np.linalg.solve(system, np.ones(len(images)))
        for weight, named, there in zip(weights / weights.sum(), labels, best, strict=True):
            votes[:, *cube(at)] += weight * (named[cube(there)] == np.arange(3)[:, None, None, None])
    votes = np.maximum(votes[:, *[slice(reach, -reach)] * 3][:, mask], 0)
    return mask, votes[1:] / votes.sum(axis=0)


@pytest.mark.parametrize("fusion", [Fusion(1, 1, 0.1, 2.0), Fusion(2, 1, 0.01, 3.0), Fusion(3, 0)])
def test_it_equals_the_plain_formulas(fusion):
    random = np.random.default_rng(0)
    target, *images = random.normal(size=(4, 7, 8, 9)).astype(np.float32)
    labels = np.zeros((3, 7, 8, 9), np.uint8)
    labels[:, 2:4, 3:5, 3:6] = random.integers(0, 3, (3, 2, 2, 3))
    mask, expected = by_the_paper(target, images, labels, fusion)
    found = joint_fusion(target, images, labels, 2, fusion)
    assert found[:, mask] == pytest.approx(expected, abs=1e-4)
    assert not found[:, ~mask].any()


def slab(start):
    labels = np.zeros((24, 10, 10), np.uint8)
    labels[start : start + 3] = 1
    return ndimage.gaussian_filter(labels * np.float32(4), 1), labels


def test_one_right_atlas_outvotes_copies_of_a_wrong_one():
    (target, truth), (image, labels) = slab(5), slab(15)
    found = joint_fusion(target, [image] * 4 + [target], [labels] * 4 + [truth], 1, Fusion())
    assert np.array_equal(likeliest(found), truth)


def test_the_search_mends_a_small_shift_that_all_atlases_share():
    (target, truth), (images, labels) = slab(10), zip(slab(11), slab(12), strict=True)
    assert np.array_equal(likeliest(joint_fusion(target, images, labels, 1, Fusion(search=2))), truth)
    assert not np.array_equal(likeliest(joint_fusion(target, images, labels, 1, Fusion(search=0))), truth)
