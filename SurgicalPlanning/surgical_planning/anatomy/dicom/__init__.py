"""DICOM series, placed by their own headers: ITK alone would drop a gantry's tilt."""
