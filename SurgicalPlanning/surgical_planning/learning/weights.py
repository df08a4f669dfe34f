"""Weights as safetensors, which hold no code, and the device that they run on."""

from __future__ import annotations

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from surgical_planning.errors import InputError
from surgical_planning.files import atomic


def write_weights(network: nn.Module, path: Path) -> None:
    """Kernels are kept in half precision; statistics and biases, which can be large, are not."""
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in _each_once(network).items()
    }
    with atomic(path) as draft:
        draft.write_bytes(save(tensors))


def read_weights(network: nn.Module, path: Path) -> nn.Module:
    try:
        tensors = load_file(path)
        if differing := set(tensors) ^ set(_each_once(network)):
            raise RuntimeError(f"only one of them has '{min(differing)}'")
        network.load_state_dict(tensors, strict=False)
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = str(error).strip().splitlines()[-1].strip()
        raise InputError(f"{path}: not the weights of this model's network: {cause}") from None
    return network.eval()


def _each_once(network: nn.Module) -> dict[str, torch.Tensor]:
    """MONAI's networks list a layer under several names."""
    named = reversed(network.state_dict(keep_vars=True).items())
    return {name: tensor.detach() for name, tensor in {id(t): (n, t) for n, t in named}.values()}


def device_named(name: str = "auto") -> torch.device:
    """'auto' is the GPU if there is one; otherwise 'cpu', 'cuda', 'cuda:1' or 'mps'."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"PyTorch finds no device '{name}' here. Try 'cpu'.") from None
