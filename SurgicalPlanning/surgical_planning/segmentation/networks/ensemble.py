"""A model's networks, loaded and run on a scan."""

from __future__ import annotations

from pathlib import Path

from surgical_planning.anatomy.fields import Field
from surgical_planning.errors import InputError
from surgical_planning.learning.weights import device_named, read_weights
from surgical_planning.progress import Progress
from surgical_planning.segmentation.description import Description
from surgical_planning.segmentation.networks.unet import UNet
from surgical_planning.segmentation.networks.voting import vote
from surgical_planning.segmentation.result import Vote


def run_networks(
    image: Field,
    description: Description,
    folder: Path,
    which: str,
    device: str,
    progress: Progress,
) -> Vote:
    """`which` is 'all', 'planes' or 'volume'."""
    chosen = [
        n
        for n in description.networks
        if which == "all" or (n.view == "volume") == (which == "volume")
    ]
    if not chosen:
        raise InputError(f"The model '{description.name}' has no networks of the kind '{which}'.")
    unets, place = {}, device_named(device)
    for network in chosen:
        unets[network] = UNet(network, 2 if network.only else len(description.structures) + 1)
        read_weights(unets[network], folder / network.file).to(place)
    return vote(image, description, unets, progress)
