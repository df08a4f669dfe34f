"""Finding a trained model by its name or its folder, and what running one needs."""

from __future__ import annotations

import os
from importlib.util import find_spec
from pathlib import Path

from surgical_planning.errors import InputError, suggestion

_MODELS = Path(__file__).parent / "data" / "models"
MODEL_FILE, CARD_FILE = "model.json", "CARD.md"


def shipped_models(kind: str) -> dict[str, Path]:
    """The folders of the shipped 'segmentation' or 'pose' models, by name."""
    return {
        path.parent.name: path.parent for path in sorted(_MODELS.glob(f"{kind}/*/{MODEL_FILE}"))
    }


def model_folder(kind: str, model: str | os.PathLike[str]) -> Path:
    """A shipped model's name comes first; write './name' for a folder that is called the same."""
    shipped = shipped_models(kind)
    if isinstance(model, str) and model.lower() in shipped:
        return shipped[model.lower()]
    folder = Path(model).parent if Path(model).name == MODEL_FILE else Path(model)
    if not (folder / MODEL_FILE).is_file():
        raise InputError(
            f"'{model}' is neither a shipped model nor a folder with a {MODEL_FILE}. "
            + suggestion(str(model), shipped)
        )
    return folder


def require(extra: str, *modules: str) -> None:
    """Name what to install, before an import fails half-way through the work."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            f"This needs {', '.join(missing)}. In the project's folder, run: "
            f'pip install ".[{extra}]"'
        )
