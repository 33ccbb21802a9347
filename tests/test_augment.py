import pytest
import torch
from helpers import assert_same_weights
from PIL import Image, ImageDraw
from torch.nn.functional import affine_grid, grid_sample

import sigmoidlab
from sigmoidlab.data import augment
from sigmoidlab.data.readers import mnist
from sigmoidlab.inference.evaluate import evaluate, own_part

DIGITS = torch.from_numpy(mnist.load_sample().samples[::250]).double() / 255
CPU = torch.device("cpu")


def test_the_affine_part_is_torchs_affine_grid():
    torch.manual_seed(0)
    draws = torch.zeros(20, 2, augment.FIELDS, dtype=torch.float64)
    draws[..., :3].uniform_(-0.7, 0.7)
    reach = [[augment.STRETCH, augment.SLANT, augment.SHIFT], [augment.SLANT, augment.STRETCH, augment.SHIFT]]
    matrices = torch.eye(2, 3) + draws[..., :3] * DIGITS.new_tensor(reach)
    pictures = DIGITS.view(20, 2, 14, 28)
    expected = grid_sample(pictures, affine_grid(matrices, pictures.shape, False), align_corners=False)
    distorted = augment.Distortion((2, 14, 28), CPU, torch.float64)(DIGITS, draws)
    torch.testing.assert_close(distorted, expected.view_as(DIGITS))


def test_the_elastic_part_moves_pixels_as_far_as_it_says():
    torch.manual_seed(0)
    ramp = ((2 * torch.arange(28.0) + 1) / 28 - 1).repeat(2000, 28)  # each pixel holds its own x
    draws = torch.empty(2000, 2, augment.FIELDS).uniform_(-1, 1)
    draws[..., :3] = 0
    moved = augment.Distortion((1, 28, 28), CPU, torch.float32)(ramp, draws) - ramp
    assert moved.view(-1, 28, 28)[:, 8:20, 8:20].square().mean().sqrt().item() == pytest.approx(
        augment.ELASTIC, rel=0.03
    )


def test_strengths_share_a_stack_and_each_follows_its_solo_run(sweep, train, stack_heights):
    swept = sweep("data.augment=0,0.5,1", "cluster.workers=1")
    assert stack_heights() == [3]
    assert len({run.results["val"]["loss"] for run in swept.runs}) == 3
    for run, strength in zip(swept.runs, (0, 0.5, 1), strict=True):
        alone = train("model.hidden=12", f"data.augment={strength}", "trainer.log_every_n_steps=7")
        assert_same_weights(run.folder, alone.folder)


def test_upstrokes_teach_the_continental_one_and_leave_validation_alone(train):
    page = Image.new("L", (100, 100), 255)
    ImageDraw.Draw(page).line([(15, 65), (70, 15), (62, 85)], fill=0, width=4)
    run = train("data.augment=1", "data.upstrokes=0.2", "trainer.max_epochs=30")
    model = sigmoidlab.load(run)
    assert model.predict(page)[0].label == "1"
    assert evaluate(model, own_part(model, "val"))["confusion"] == run.results["val_confusion"]
