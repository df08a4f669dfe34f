"""A study's folder, which keeps each case as soon as it is done."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from surgical_planning import __version__
from surgical_planning.errors import InputError
from surgical_planning.evaluation.failures import FAILURES, file_name
from surgical_planning.evaluation.rows import Rows
from surgical_planning.evaluation.study import Study
from surgical_planning.evaluation.subjects import Subject
from surgical_planning.files import atomic, write_text
from surgical_planning.schema import read_versioned, validated, versioned_text
from surgical_planning.shipped import model_folder

VERSION = 1
STUDY, PLANS, STRUCTURES, REPORT = "study.json", "plans.csv", "structures.csv", "report.html"


class Store:
    def __init__(self, folder: Path, study: Study) -> None:
        """It takes an empty folder, or one of the same study, whose tables it then removes."""
        self.folder, self._study, fields = folder, study, study.model_dump(mode="json")
        if (folder / STUDY).exists():
            earlier = read_versioned(folder / STUDY, "study", VERSION)
            if changed := [key for key in fields if earlier.get(key) != fields[key]]:
                raise InputError(
                    f"{folder} holds a study with other settings ({', '.join(changed)}). Give the "
                    "same to go on with it, or choose another folder."
                )
        elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} is not empty. Choose a new folder for the study.")
        write_text(folder / STUDY, versioned_text("study", VERSION, fields))
        for name in (REPORT, PLANS, STRUCTURES):
            (folder / name).unlink(missing_ok=True)

    def stamp(self, subject: Subject) -> str:
        """It changes when the program, or any file that the case is made from, does."""
        study, files = self._study, list(subject.files)
        files += [model_folder("segmentation", study.model)] if study.model else []
        files += [Path(study.procedure)] if study.procedure else []
        return stamp_of(files, repr(subject), __version__)

    def finished(self, subject: Subject, stamp: str) -> Rows | None:
        if not (path := self._path(subject)).exists():
            return None
        fields = read_versioned(path, "study-case", VERSION)
        return validated(Rows, fields, str(path)) if fields.pop("stamp", "") == stamp else None

    def keep(self, subject: Subject, stamp: str, rows: Rows, files: Mapping[str, bytes]) -> None:
        self._path(subject).unlink(missing_ok=True)
        shutil.rmtree(self.folder / FAILURES / file_name(subject.name), ignore_errors=True)
        for name, content in files.items():
            with atomic(self.folder / name) as draft:
                draft.write_bytes(content)
        fields = {"stamp": stamp} | rows.model_dump(mode="json", exclude_defaults=True)
        write_text(self._path(subject), versioned_text("study-case", VERSION, fields))

    def _path(self, subject: Subject) -> Path:
        return self.folder / "cases" / f"{file_name(subject.name)}.json"


def stamp_of(paths: Iterable[Path], *words: str) -> str:
    """From the sizes and times of files, and of those that lie directly in folders."""
    files = [f for path in paths for f in (sorted(path.iterdir()) if path.is_dir() else [path])]
    states = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
    return hashlib.sha256(ascii((states, words)).encode()).hexdigest()[:16]
