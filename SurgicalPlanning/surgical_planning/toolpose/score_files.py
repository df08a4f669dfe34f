"""A score as tables, and its curves of accuracy against the threshold."""

from __future__ import annotations

import csv
import io
import os
from html import escape
from pathlib import Path

from surgical_planning.files import all_or_none, write_text
from surgical_planning.toolpose.scoring import JointScore, Score

SCORE_FILES = ("presence.csv", "joints.csv", "accuracy.csv", "accuracy.svg")
_THRESHOLDS = range(41)  # pixels
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000")
_DASHES = ("none", "7 4", "2 3", "9 3 2 3")
_LEFT, _TOP, _WIDTH, _HEIGHT = 60, 20, 400, 300

Rows = list[list[str]]


def presence_rows(score: Score) -> Rows:
    rows = [[each.instrument, str(each.found), str(each.rejected)] for each in score.presence]
    return [["instrument", "found when there", "not reported when absent"], *rows]


def joint_rows(score: Score) -> Rows:
    rows = [["joint", "within 15 px", "mean error (px)", "called visible", "hidden, called so"]]
    for each in score.joints:
        error = f"{each.mean_error:.2f}" if each.errors else "-"
        rows.append([_name(each), str(each.within(15)), error, str(each.visible), str(each.hidden)])
    return rows


def write_score(score: Score, folder: str | os.PathLike[str]) -> None:
    joints = [each for each in score.joints if each.errors]
    curves = [
        [100 * each.within(t).right / len(each.errors) for t in _THRESHOLDS] for each in joints
    ]
    accuracy = [["threshold (px)", *(f"{_name(each)} (%)" for each in joints)]]
    accuracy += [[str(t), *(f"{curve[t]:.2f}" for curve in curves)] for t in _THRESHOLDS]
    texts = [
        *map(_csv, (presence_rows(score), joint_rows(score), accuracy)),
        _chart(joints, curves),
    ]
    with all_or_none([Path(folder) / name for name in SCORE_FILES]) as drafts:
        for draft, text in zip(drafts.values(), texts, strict=True):
            write_text(draft, text)


def _name(joint: JointScore) -> str:
    return f"{joint.instrument} {joint.joint}"


def _csv(rows: Rows) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _chart(joints: list[JointScore], curves: list[list[float]]) -> str:
    def x(pixels: float) -> float:
        return _LEFT + _WIDTH * pixels / _THRESHOLDS[-1]

    def y(percent: float) -> float:
        return round(_TOP + _HEIGHT * (1 - percent / 100), 1)

    def text(across: float, down: float, words: object, anchor: str = "middle") -> str:
        return f'<text x="{across}" y="{down}" text-anchor="{anchor}">{escape(str(words))}</text>'

    parts = [text(x(20), y(0) + 38, "Threshold (pixels)")]
    upright = text(0, 0, "Joints within it (%)")
    parts.append(f'<g transform="translate(20 {y(50)}) rotate(-90)">{upright}</g>')
    for pixels in _THRESHOLDS[::5]:
        parts.append(f'<path d="M{x(pixels)} {y(0)}V{y(100)}" stroke="#ddd"/>')
        parts.append(text(x(pixels), y(0) + 18, pixels))
    for percent in range(0, 101, 20):
        parts.append(f'<path d="M{x(0)} {y(percent)}h{_WIDTH}" stroke="#ddd"/>')
        parts.append(text(x(0) - 6, y(percent) + 4, percent, "end"))
    instruments = list(dict.fromkeys(each.instrument for each in joints))
    names = list(dict.fromkeys(each.joint for each in joints))
    for row, (joint, curve) in enumerate(zip(joints, curves, strict=True)):
        colour = _COLOURS[names.index(joint.joint) % len(_COLOURS)]
        dashes = _DASHES[instruments.index(joint.instrument) % len(_DASHES)]
        line = " ".join(f"{x(t)} {y(curve[t])}" for t in _THRESHOLDS)
        key = x(_THRESHOLDS[-1]) + 20, _TOP + 8 + 18 * row
        parts.append(
            f'<path d="M{line}M{key[0]} {key[1]}h28" fill="none" stroke="{colour}" '
            f'stroke-width="2" stroke-dasharray="{dashes}"/>'
        )
        parts.append(text(key[0] + 34, key[1] + 4, _name(joint), "start"))
    width = _LEFT + _WIDTH + 70 + 7 * max((len(_name(each)) for each in joints), default=0)
    height = _TOP + max(_HEIGHT + 50, 18 * len(joints) + 10)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )
