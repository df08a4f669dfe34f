"""From a tracked marker to guidance along a plan. It needs no PyTorch."""
