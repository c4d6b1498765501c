"""The trainer, where the `training` extra is installed."""

from dataclasses import replace

import numpy as np
import pytest

from chordae.models.network import Network
from tests.cine.phantom import PIXEL_MM, SLICE_MM, make_phantom

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")

from training.cine import HEART, RECIPE  # noqa: E402
from training.network.augment import Sampler  # noqa: E402
from training.network.data import Stack  # noqa: E402
from training.network.export import export  # noqa: E402
from training.network.train import load_checkpoint, partial_label_loss, train  # noqa: E402

PHANTOM = make_phantom((0.0,))
STACK = Stack(PHANTOM.frames[0], PHANTOM.labels[0], (SLICE_MM, PIXEL_MM, PIXEL_MM), HEART)


def test_augmented_labels_stay_on_their_pixels():
    marked = replace(STACK, image=(STACK.labels == 1).astype(np.float32))
    images, targets, _ = Sampler([marked], replace(RECIPE, batch_size=32), seed=0).batch()
    pairs = [(image[1], target[1]) for image, target in zip(images, targets, strict=True) if target[1].sum() > 100]
    assert np.median([np.corrcoef(image.flatten(), target.flatten())[0, 1] for image, target in pairs]) > 0.95


def test_a_class_that_was_not_drawn_is_not_punished():
    def loss(predicted, drawn):
        logits, target = torch.zeros(1, 4, 2, 2), torch.zeros(1, 4, 2, 2)
        logits[0, 1, 0], logits[0, predicted, 1], target[0, 1, 0], target[0, 0, 1] = 9, 9, 1, 1
        return partial_label_loss(logits, target, torch.tensor([[False, True, drawn, drawn]])).item()

    assert loss(2, drawn=False) == pytest.approx(loss(0, drawn=False), abs=1e-3)
    assert loss(2, drawn=True) > loss(0, drawn=True) + 1


@pytest.mark.parametrize("context_mm", [0.0, 10.0])
def test_the_runner_gives_what_was_trained(tmp_path, context_mm):
    train([STACK], replace(RECIPE, widths=(8, 8, 8, 8), batch_size=2, context_mm=context_mm), 0.01, tmp_path / "a.pt")
    export(tmp_path / "a.pt", tmp_path / "a.onnx")
    runner = Network(tmp_path / "a.onnx")
    inputs = runner.inputs(STACK.image, SLICE_MM)
    with torch.no_grad():
        expected = load_checkpoint(tmp_path / "a.pt")[0].eval()(torch.from_numpy(inputs)).softmax(1)
    assert np.abs(runner.probabilities(inputs) - expected.numpy()).max() < 0.01
