"""model.json: names and numbers alone, so that opening one runs nothing. Every later release must read format 1."""

import hashlib
import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from chordae.classifier.model import Discriminant, Forest, Model
from chordae.classifier.selection import Inputs
from chordae.classifier.trees import LEAF, Trees
from chordae.core.errors import Refusal
from chordae.core.version import __version__
from chordae.io import limits

FILE_NAME = "model.json"
KIND = "chordae classifier"
FORMAT = 1
MAX_BYTES = 16 * 2**20
MAX_NODES = 2_000_000
STATISTICS = ("medians", "means", "scales")
TREE_ARRAYS = tuple(field.name for field in fields(Trees))


def model_file(model: Model) -> bytes:
    def inputs(of: Inputs) -> dict[str, Any]:
        names = [model.features[column] for column in of.columns]
        return {"features": names} | {name: getattr(of, name).tolist() for name in STATISTICS}

    trees = model.forest.trees
    sizes = np.maximum(trees.left, trees.right).max(axis=1).clip(0) + 1
    content = {
        "features": [model.features[column] for column in model.used],
        "lda": inputs(model.lda.inputs) | {"weights": model.lda.weights.tolist(), "intercept": model.lda.intercept},
        "forest": inputs(model.forest.inputs),
        "trained_on": sorted(model.trained_on),
        "simulated": model.simulated,
        "trees": [
            {name: getattr(trees, name)[n, :size].tolist() for name in TREE_ARRAYS} for n, size in enumerate(sizes)
        ],
    }
    about = {"kind": KIND, "format": FORMAT, "software": f"chordae {__version__}", "sha256": checksum(content)}
    return json.dumps(about | {"model": content}, separators=(",", ":")).encode()


def checksum(content: object) -> str:
    """Of the values, so that indenting the file or changing its line ends does no harm."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, allow_nan=False).encode()).hexdigest()


def read_model(path: Path) -> Model:
    remedy = f"Give the {FILE_NAME} that `chordae classifier train` wrote."
    try:
        limits.check_limit(str(path), path.stat().st_size, MAX_BYTES, "bytes", remedy)
        stored = json.loads(path.read_bytes())
        if not isinstance(stored, dict) or stored.get("kind") != KIND:
            raise Refusal(f"{path} is not a classifier. {remedy}")
        if stored["format"] != FORMAT:
            raise Refusal(f"{path} has format {stored['format']}, and this release reads {FORMAT}. Update chordae.")
        if checksum(stored["model"]) != stored["sha256"]:
            raise ValueError("checksum")
        return _model(stored["model"])
    except OSError as error:
        raise Refusal(f"{path} cannot be opened: {error.strerror}. {remedy}") from error
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise Refusal(f"{path} is damaged, was edited, or is not a classifier. {remedy}") from error


def _model(content: dict[str, Any]) -> Model:
    features = [str(name) for name in content["features"]]
    lda, forest = (_inputs(content[method], features) for method in ("lda", "forest"))
    weights = np.array(content["lda"]["weights"], float).reshape(lda.columns.shape)
    return Model(
        features,
        Discriminant(lda, weights, float(content["lda"]["intercept"])),
        Forest(forest, _trees(content["trees"], len(forest.columns))),
        frozenset(content["trained_on"]),
        bool(content["simulated"]),
    )


def _inputs(content: dict[str, Any], features: list[str]) -> Inputs:
    columns = np.array([features.index(name) for name in content["features"]], int)
    inputs = Inputs(columns, *(np.array(content[name], float).reshape(columns.shape) for name in STATISTICS))
    if not (len(columns) and (inputs.scales > 0).all()):
        raise ValueError("inputs")
    return inputs


def _trees(content: list[dict[str, Any]], feature_count: int) -> Trees:
    if len(content) * max(len(tree["feature"]) for tree in content) > MAX_NODES:
        raise ValueError("size")
    trees = Trees.padded([[tree[name] for name in TREE_ARRAYS] for tree in content])
    nodes, children = np.arange(trees.left.shape[1]), np.stack([trees.left, trees.right])
    # Children after their parents make every walk end.
    sound = (trees.left == LEAF) | ((children > nodes) & (children < len(nodes))).all(axis=0)
    sound &= (trees.feature >= 0) & (trees.feature < feature_count) & (trees.share >= 0) & (trees.share <= 1)
    if not sound.all():
        raise ValueError("trees")
    return trees
