"""Reading and changing a pipeline's steps, which are as in a case file. Changes give a copy."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from surgical_planning.errors import InputError, suggestion
from surgical_planning.pipeline.order import in_order

Fields = dict[str, Any]
Graph = dict[str, Fields]
SEGMENTING = ("networks", "pasm", "regularize")
_PREPARING = (*SEGMENTING, "scan", "labels", "phantom", "crop", "resample", "filter", "remesh")


class Landmarks(NamedTuple):
    """The steps that the guided stages stand for. `search` plans, and `plan` has the last word."""

    scan: str | None
    structures: str | None
    poser: str | None
    search: str | None
    plan: str | None
    report: str | None


def step(kind: str, inputs: dict[str, str] | None = None, /, **parameters: Any) -> Fields:
    return {"kind": kind, "inputs": inputs or {}, "parameters": parameters}


def usual(model: str) -> Graph:
    return {
        "scan": step("scan"),
        "networks": step("networks", {"scan": "scan"}, model=model),
        "pasm": step("pasm", {"scan": "scan", "chances": "networks"}, model=model),
        "propose": step("propose", {"anatomy": "pasm"}),
        "plan": step("plan", {"problem": "propose"}),
        "report": step("report", {"plan": "plan", "scan": "scan"}),
    }


def upstream(steps: Graph, names: Iterable[str]) -> list[str]:
    return in_order({name: each["inputs"].values() for name, each in steps.items()}, names)


def first(steps: Graph, kinds: Container[str], feeding: str | None = None) -> str | None:
    """Of these kinds: the nearest step that is or feeds one, or else the first of all."""
    names = [*reversed(upstream(steps, [feeding] if feeding else [])), *steps]
    return next((name for name in names if steps[name]["kind"] in kinds), None)


def landmarks(steps: Graph) -> Landmarks:
    report = first(steps, ["report"])
    plan = (report and steps[report]["inputs"].get("plan")) or first(steps, ["plan"])
    poser = first(steps, ["propose", "problem"], plan)
    structures = poser and steps[poser]["inputs"].get("anatomy")
    scan, search = first(steps, ["scan"], structures), first(steps, ["plan"], plan)
    return Landmarks(scan, structures, poser, search, plan, report)


def in_use(steps: Graph) -> list[str]:
    """All but those that only prepare something which no other step takes."""
    ends = [name for name, each in steps.items() if each["kind"] not in _PREPARING]
    return upstream(steps, ends or steps)


def free_name(steps: Graph, kind: str) -> str:
    names = (kind, *(f"{kind}-{number}" for number in range(2, len(steps) + 2)))
    return next(name for name in names if name not in steps)


def changed(steps: Graph, name: str, key: str, changes: Fields) -> Graph:
    """With other "inputs" or "parameters" for one step. None removes one."""
    upstream(steps, [name])
    fields = {k: v for k, v in (steps[name][key] | changes).items() if v is not None}
    after = steps | {name: steps[name] | {key: fields}}
    upstream(after, after)  # refuses a circle, and a link to nothing
    return after


def spliced(steps: Graph, name: str, new: Fields, after: str) -> Graph:
    """With a new step, whose result goes wherever that of `after` went."""
    return _relinked(steps, after, name) | {name: new}


def without(steps: Graph, name: str, bypass: str | None) -> Graph:
    """What took its result takes that of `bypass`, or else nothing."""
    return {n: each for n, each in _relinked(steps, name, bypass).items() if n != name}


def given_by(steps: Graph, kinds: Fields, name: str) -> str | None:
    """The type of a step's result, if that is known yet."""
    if not (kind := kinds.get(steps[name]["kind"])):
        return None
    if len(kind["gives"]) == 1:
        return kind["gives"][0]
    source = steps[name]["inputs"].get(next(iter(kind["takes"])))
    return source and given_by(steps, kinds, source)


def fitting(steps: Graph, kinds: Fields, name: str, key: str) -> list[str]:
    """The steps that can feed an input without making a circle."""
    takes = kinds.get(steps[name]["kind"], {}).get("takes", {})
    if key not in takes:
        raise InputError(f"The step '{name}' has no input '{key}'. {suggestion(key, takes)}")
    others = (other for other in steps if name not in upstream(steps, [other]))
    return [other for other in others if given_by(steps, kinds, other) in takes[key]]


def bypass_of(steps: Graph, kinds: Fields, name: str) -> str | None:
    """The input of which a step gives a changed copy."""
    gives, sources = given_by(steps, kinds, name), steps[name]["inputs"].values()
    return next((each for each in sources if given_by(steps, kinds, each) == gives), None)


def added(steps: Graph, kinds: Fields, kind: str, after: str | None) -> tuple[Graph, str]:
    """Each input is fed by `after`, or by the nearest that fits. A filter goes into the line."""
    if kind not in kinds:
        raise InputError(f"There is no kind of step '{kind}'. {suggestion(kind, kinds)}")
    name, before = free_name(steps, kind), upstream(steps, [after] if after else [])
    nearest = [*reversed(before), *reversed(upstream(steps, steps))]
    grown = steps | {name: step(kind)}
    for key in kinds[kind]["takes"]:
        fits = fitting(grown, kinds, name, key)
        source = next((each for each in nearest if each in fits), None)
        grown = changed(grown, name, "inputs", {key: source})
    bypass = bypass_of(grown, kinds, name)
    return (spliced(steps, name, grown[name], bypass) if bypass else grown), name


def _relinked(steps: Graph, old: str, new: str | None) -> Graph:
    def inputs(each: Fields) -> dict[str, str]:
        links = {key: new if source == old else source for key, source in each["inputs"].items()}
        return {key: source for key, source in links.items() if source}

    return {name: each | {"inputs": inputs(each)} for name, each in steps.items()}
