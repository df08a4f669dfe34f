"""Statistical shape models, and fitting them. None of it needs PyTorch."""
