"""Advice that names the command's options or a file's keys, in the panel's words."""

from __future__ import annotations

import re

_REWORDINGS = {
    r"^stay_inside: ": "",
    r"two lumina under 'structures'": "two structures that are set to 'stay inside'",
    r"Give both ends yourself, with --entry and --target": "Place the start and the goal yourself",
    r"Give one with --entry": "Place the start yourself",
    r"Choose with --target R,A,S or --target SEGMENT,": "Place the goal, or choose as Target",
    r"Choose with --side left or --side right": "Choose one under Side",
    r"--checked takes": "ticking 'I have checked the labels' takes",
    r"give its Python file with --steps": "name its Python file under 'Own steps'",
    r"--side left chooses": "Side chooses",
    r"--side (left|right)": r"The \1 side",
    r"Name it with --name \S+=SEGMENT": "Give a segment that role in the table",
    r"name its segment with --name \S+=SEGMENT": "give its segment that role in the table",
    r"plan without\sits protection with:( --waive \w+)+": "tick it under 'Plan without'.",
}


def waivers_offered(text: str) -> list[str]:
    return re.findall(r"--waive (\w+)", text)


def in_panel_words(text: str) -> str:
    for advice, rewording in _REWORDINGS.items():
        text = re.sub(advice, rewording, text)
    return text
