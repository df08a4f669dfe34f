"""A CT, and reading one."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from surgical_planning.anatomy.fields import Field
from surgical_planning.anatomy.input_files import suffix_among
from surgical_planning.anatomy.volumes.formats import VOLUME_SUFFIXES, read_volume
from surgical_planning.errors import InputError

AIR = -1000


@dataclass(frozen=True, eq=False)
class Scan(Field):
    """Hounsfield units, indexed [k, j, i]. `notes` tell of what reading had to do to them."""

    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.values.shape != self.grid.shape[::-1] or self.values.dtype.kind not in "iuf":
            raise InputError("A scan's values must be numbers, indexed [k, j, i] on its grid.")


def read_scan(source: str | os.PathLike[str], *, series: str | int | None = None) -> Scan:
    """Read NRRD, NIfTI, MetaImage, or DICOM from a folder or any one file of a series.

    Of a folder with several series, choose one by its number, description or UID.
    """
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path}: No such file or directory")
    if path.is_dir() or not suffix_among(path, VOLUME_SUFFIXES):
        from surgical_planning.anatomy.dicom.series import read_series

        return read_series(path, series)
    volume = read_volume(path)
    if len(volume.voxels) > 1:
        raise InputError(f"{path}: each voxel has {len(volume.voxels)} components; a CT has one.")
    return Scan(volume.voxels[0], volume.grid, volume.files)
