"""Training on several GPUs, or in several processes, through torch DDP."""

from __future__ import annotations

import os
import socket
import tempfile
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed, multiprocessing

from surgical_planning.errors import InputError

Work = Callable[[torch.device], object]
_PATIENCE = timedelta(minutes=5)  # with another process, before it is taken for dead


def together(lead: Work, follow: Work, count: int, device: torch.device) -> None:
    """This process leads, so progress and cancelling work as with one. `follow` is pickled."""
    if count == 1:
        lead(device)
        return
    if device.type == "cuda" and count > torch.cuda.device_count():
        raise InputError(
            f"{count} processes need a GPU each; there are {torch.cuda.device_count()}."
        )
    context, threads = multiprocessing.get_context("spawn"), torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        meeting = (Path(folder, "meeting").as_uri(), count, device.type, max(threads // count, 1))
        others = [
            context.Process(target=_member, args=(follow, rank, *meeting), daemon=True)
            for rank in range(1, count)
        ]
        try:
            for other in others:
                other.start()
            _member(lead, 0, *meeting)
        finally:
            torch.set_num_threads(threads)
            for other in filter(lambda other: other.pid, others):
                other.kill()
                other.join()


def _member(work: Work, rank: int, address: str, count: int, kind: str, threads: int) -> None:
    loopback = next((name for _, name in socket.if_nameindex() if name in ("lo", "lo0")), None)
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME") if loopback else ():
        os.environ.setdefault(variable, str(loopback))
    torch.set_num_threads(threads)
    device = torch.device(kind, rank) if kind == "cuda" else torch.device(kind)
    if kind == "cuda":
        torch.cuda.set_device(device)
    backend = "nccl" if kind == "cuda" else "gloo"
    distributed.init_process_group(backend, address, _PATIENCE, count, rank)
    try:
        work(device)
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
