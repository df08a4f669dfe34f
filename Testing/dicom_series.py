"""Small DICOM series, written by ITK."""

import locale

import numpy as np
import SimpleITK


def write_series(folder, positions, number=1, modality="CT", orientation="1\\0\\0\\0\\1\\0"):
    """Pixels 0.5 mm wide and 0.8 mm high. Each holds 10·z + its column."""
    planes = [np.tile(np.arange(6), (4, 1)) + 10 * position[2] for position in positions]
    return _write(folder, planes, (0.5, 0.8), positions, number, modality, orientation)


def write_as_dicom(scan, folder):
    to_lps = np.diag([-1.0, -1, 1]) @ scan.grid.ijk_to_ras[:3]
    spacing, planes = scan.grid.spacing[:2], scan.values
    positions = [(to_lps @ (0, 0, k, 1)).round(4) for k in range(len(planes))]
    orientation = "\\".join(map(str, (to_lps[:, :2] / spacing).T.ravel().round(6)))
    return _write(folder, planes, spacing.tolist(), positions, 1, "CT", orientation)


def _write(folder, planes, spacing, positions, number, modality, orientation):
    folder.mkdir(exist_ok=True)
    writer, language = SimpleITK.ImageFileWriter(), locale.setlocale(locale.LC_ALL)
    writer.KeepOriginalImageUIDOn()
    for n, (plane, position) in enumerate(zip(planes, positions, strict=True)):
        image = SimpleITK.GetImageFromArray(np.int16(plane))
        image.SetSpacing(spacing)
        for key, value in {
            "0008|0060": modality,
            "0008|103e": f"Series {number}",
            "0020|000e": f"1.2.3.{number}",
            "0020|0011": str(number),
            "0020|0032": "\\".join(map(str, position)),
            "0020|0037": orientation,
        }.items():
            image.SetMetaData(key, value)
        writer.SetFileName(str(folder / f"{number}-{n - n % 11 + (7 * n) % 11}.dcm"))
        writer.Execute(image)
    locale.setlocale(locale.LC_ALL, language)  # ITK's writer leaves the process with ASCII
    return folder
