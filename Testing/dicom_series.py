"""Small DICOM series, written by ITK."""

import numpy as np
import SimpleITK


def write_series(folder, positions, number=1, modality="CT", orientation="1\\0\\0\\0\\1\\0"):
    """Pixels 0.5 mm wide and 0.8 mm high. Each holds 10·z + its column."""
    folder.mkdir(exist_ok=True)
    writer = SimpleITK.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for n, position in enumerate(positions):
        image = SimpleITK.GetImageFromArray(
            np.int16(np.tile(np.arange(6), (4, 1)) + 10 * position[2])
        )
        image.SetSpacing((0.5, 0.8))
        for key, value in {
            "0008|0060": modality,
            "0008|103e": f"Series {number}",
            "0020|000e": f"1.2.3.{number}",
            "0020|0011": str(number),
            "0020|0032": "\\".join(map(str, position)),
            "0020|0037": orientation,
        }.items():
            image.SetMetaData(key, value)
        writer.SetFileName(str(folder / f"{number}-{(7 * n) % 11}.dcm"))
        writer.Execute(image)
    return folder
