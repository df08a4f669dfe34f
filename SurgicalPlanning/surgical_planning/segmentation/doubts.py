"""The reasons for which a structure must be looked at before anyone plans on it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from surgical_planning.anatomy.fields import Field
from surgical_planning.anatomy.model import FILLING_DEFECT, FRAGMENT
from surgical_planning.anatomy.overlap import pieces_of
from surgical_planning.arrays import Floats
from surgical_planning.segmentation.description import Organ
from surgical_planning.segmentation.result import Finding
from surgical_planning.segmentation.shapes.pasm import Fitted
from surgical_planning.segmentation.solid import LIKELY, Kept, volume_of

_UNEASE = 0.9  # of the networks' usual agreement
_SMALL, _LARGE = 0.4, 2.5  # times the usual volume
_UNUSUAL = 3.0  # standard deviations
_FAR = 2.0  # edges of the shape's net
_CRUMB, _WIDE_GAP, _MUCH_DROPPED = 0.02, 0.025, 0.1  # shares of the structure


def of_the_networks(organ: Organ, finding: Finding) -> Iterator[str]:
    if finding.agreement is not None and finding.agreement < _UNEASE * organ.agreement:
        yield f"The networks agree to {finding.agreement:.2f}; usually to {organ.agreement:.2f}."


def of_the_shape(organ: Organ, fitted: Fitted, volume: float, cut_off: bool) -> Iterator[str]:
    fit, size = fitted.fit, volume / organ.volume
    if size > _LARGE or (size < _SMALL and not cut_off):
        yield f"It has {size:.0%} of its usual volume."
    if max(fit.distance_in_space, fit.distance_from_space / fit.shape.residual) > _UNUSUAL:
        yield "Its shape is unlike those that the model learnt."


def of_breaks(fitted: Fitted, core: Field, pieces: int) -> Iterator[str]:
    """A break parts the evidence, or else opens one of its loops."""
    numbers, _ = pieces_of(core.values)
    sizes = np.bincount(numbers[core.values], minlength=2)
    large = np.flatnonzero(sizes > _CRUMB * sizes.sum())
    if len(large) > pieces:
        main, other = (
            core.grid.to_ras(np.argwhere(numbers == n)[:, ::-1])
            for n in large[np.argsort(-sizes[large])[:2]]
        )
        other = other[:: len(other) // 500 + 1]
        yield f"A break was bridged near {_place(other[[cKDTree(main).query(other)[0].argmin()]])}."
        return
    fit = fitted.fit
    just_inside = fit.vertices - 0.5 * min(fit.shape.edge, fit.shape.thickness) * fit.normals
    if (empty := fitted.gap & (core.at(just_inside) < 0.1)).mean() > _WIDE_GAP:
        yield f"A break was bridged near {_place(fit.vertices[empty])}."


def of_kept_parts(fitted: Fitted, kept: list[Kept]) -> Iterator[str]:
    landmarks, limit = cKDTree(fitted.fit.vertices), _FAR * fitted.fit.shape.edge
    far = [k.sure[(landmarks.query(k.sure)[0] > limit) | (not k.attached)] for k in kept]
    if any(map(len, far)):
        yield f"A part that the shape does not explain was kept, near {_place(max(far, key=len))}."


def of_dropped_parts(belief: Field, mask: Field) -> Iterator[str]:
    dropped = (mask.on(belief.grid)[belief.values >= LIKELY] < 0.1).mean()
    if dropped > _MUCH_DROPPED:
        yield f"{dropped:.0%} of what the networks found was uncertain, and was left out."


def of_a_fragment(finding: Finding, fragment: Field | None) -> Iterator[str]:
    if fragment:
        yield f"{volume_of(fragment):,.1f} mm³ are kept apart, as '{finding.name}{FRAGMENT}'."


def with_a_filling_defect(finding: Finding, defect: Field) -> Finding:
    """This doubt comes first."""
    cells = defect.grid.to_ras(np.argwhere(defect.values)[:, ::-1])
    doubt = (
        f"{volume_of(defect):,.0f} mm³ within it, as near {_place(cells)}, do not look like blood: "
        "a flap, thrombus, a stent or a wrong surface. Paths in the vessel avoid them, as "
        f"'{finding.name}{FILLING_DEFECT}'. Delete that segment if it is an artefact, or once you "
        "have labelled the true lumen."
    )
    return finding.replace(doubts=(doubt, *finding.doubts))


def _place(points: Floats) -> str:
    """The point nearest to their middle, which itself may lie between two patches."""
    r, a, s = points[np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin()]
    return f"RAS ({r:.0f}, {a:.0f}, {s:.0f})"
