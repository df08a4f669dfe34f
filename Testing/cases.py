"""A small aorta, and cases on it."""

import json

import numpy as np

from support import voxel_anatomy


def arch():
    """A tube of radius 8 mm that rises, turns over the top and falls half-way, beside a nerve."""
    ijk_to_ras = np.diag([2.0, 2.0, 2.0, 1.0])
    ijk_to_ras[:3, 3] = [-19.3, -39.1, -70.7]
    x, y, z = np.indices((20, 40, 55)) * 2.0 + ijk_to_ras[:3, 3, None, None, None]
    aorta = (np.hypot(np.hypot(y, np.maximum(z, 0)) - 22, x) < 8) & (z > np.where(y < 0, -62, -25))
    return voxel_anatomy({"aorta": aorta, "nerve": np.hypot(x - 15, y) < 2}, ijk_to_ras)


def chain(**steps):
    """Each step is its kind, its inputs and its parameters."""
    keys = "kind", "inputs", "parameters"
    return {name: dict(zip(keys, step, strict=False)) for name, step in steps.items()}


def planning_steps(**plan):
    return chain(
        labels=("labels", {}, {"path": "arch.seg.nrrd"}),
        propose=("propose", {"anatomy": "labels"}, {"procedure": "aorta"}),
        plan=("plan", {"problem": "propose"}, {"time_limit": 60, "max_trajectories": 2} | plan),
        report=("report", {"plan": "plan"}),
    )


def write(path, steps):
    fields = {"format": "surgical-planning/case", "version": 1, "steps": steps}
    path.write_text(json.dumps(fields), encoding="utf-8")
    return path


def trajectories_in(folder):
    return json.loads((folder / "plan.json").read_text(encoding="utf-8"))["trajectories"]


def that_ran(outcomes):
    return [name for name, outcome in outcomes.items() if outcome.status == "ran"]
