"""A shape as a sparse, non-negative combination of templates."""

import numpy as np
from scipy import linalg, optimize, sparse

from chordae.core.arrays import Floats, Mask

RIDGE = 1e-6
"""Of the largest area. Templates may repeat, and the Gram matrix must stay definite."""
LEAST_ATOMS = 5


class ShapeRepository:
    def __init__(self, templates: Mask) -> None:
        """`templates` is (count, rows, columns), aligned as the estimates will be."""
        atoms = templates.reshape(len(templates), -1).astype(np.float32)
        self._gram = (atoms @ atoms.T).astype(float)
        self._atoms = sparse.csr_array(atoms)

    def prior(self, estimate: Floats, least_dice: float, sparsity: float) -> Floats:
        """Dw for the w ≥ 0 that minimises ‖Dw − estimate‖² + λ‖w‖₁, clipped to 1.

        D holds the templates whose Dice with the estimate is above `least_dice`, or else the nearest few.
        """
        overlaps, areas = self._atoms @ estimate.ravel().astype(np.float32), self._gram.diagonal()
        dice = 2 * overlaps / (areas + estimate.sum())
        chosen = np.argsort(-dice, kind="stable")[: max(np.count_nonzero(dice > least_dice), LEAST_ATOMS)]
        # With w ≥ 0 the penalty is linear, so this is non-negative least squares on the Gram matrix's root.
        root = linalg.cholesky(self._gram[np.ix_(chosen, chosen)] + RIDGE * areas.max() * np.eye(len(chosen)))
        weights = optimize.nnls(root, linalg.solve_triangular(root, overlaps[chosen] - sparsity / 2, trans="T"))[0]
        used = weights > 0
        return np.minimum(weights[used] @ self._atoms[chosen[used]], 1).reshape(estimate.shape)
