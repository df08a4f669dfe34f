"""Trains the baseline: MONAI's 3D U-Net as it comes, for so many minutes on one core.

It gets the same cases and patches as the head-neck model.

SURGPLAN_DATA=... python Testing/benchmarks/segmentation_stock.py FOLDER [MINUTES]
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from monai.losses import DiceCELoss
from monai.networks.nets import UNet
from segmentation_models import listed

from surgical_planning.files import atomic
from surgical_planning.segmentation.training.cases import read_cases
from surgical_planning.segmentation.training.dataset import load
from surgical_planning.segmentation.training.examples import UNKNOWN
from surgical_planning.segmentation.training.patches import Patches


class Stock(torch.nn.Module):
    multiple, context = (8, 8, 8), (0, 0, 0)

    def __init__(self):
        super().__init__()
        self.layers = UNet(3, 1, 6, (16, 32, 64, 128), (2, 2, 2), num_res_units=2, norm="batch")

    def forward(self, hounsfield):
        return self.layers(hounsfield.clamp(-300, 900)[:, None] / 300)


def train(folder, minutes):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    table, settings, _ = listed("head-neck-first", folder)
    dataset = load(read_cases(table), settings, lambda *_: None)
    patches = Patches([each.example for each in dataset.training], dataset.description)
    network, rng, steps = Stock(), np.random.default_rng(0), 0
    optimiser = torch.optim.Adam(network.parameters())
    loss, start = DiceCELoss(to_onehot_y=True, softmax=True, batch=True), time.process_time()
    while (share := (time.process_time() - start) / 60 / minutes) < 1:
        optimiser.param_groups[0]["lr"] = 5e-3 * min(1, 2 * (1 - share))
        images, labels = patches.batch(3, (48, 40, 40), rng)
        known = (labels != UNKNOWN)[:, None]
        logits = network(images)
        loss(torch.where(known, logits, logits.detach()), labels[:, None] * known).backward()
        optimiser.step()
        optimiser.zero_grad()
        steps += 1
    with atomic(folder / "stock.pt") as draft:
        torch.save(network.state_dict(), draft)
    print(f"{steps} steps in {minutes} minutes")


if __name__ == "__main__":
    train(Path(sys.argv[1]).resolve(), float(sys.argv[2]) if len(sys.argv) > 2 else 20)
