"""Runs the named tests in the application, and exits with 1 unless some ran and all passed."""

import sys
import traceback
import unittest
from pathlib import Path

import qt

import slicer


def main():
    passed = False
    try:
        sys.path.insert(0, str(Path(sys.argv[0]).parent))
        suite = unittest.defaultTestLoader.loadTestsFromNames(sys.argv[1:])
        # Slicer logs whatever goes to stderr as an error.
        result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(suite)
        passed = result.wasSuccessful() and result.testsRun > len(result.skipped)
    except BaseException:
        traceback.print_exc()
    slicer.util.exit(0 if passed else 1)


qt.QTimer.singleShot(0, main)
