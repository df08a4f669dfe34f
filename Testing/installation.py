"""Installs the last commit in clean environments outside the checkout, and runs it there.

    python Testing/installation.py [wheel] [git] [readme] [3.10] [3.13] [lowest]

It needs git, a POSIX shell and uv. Each check downloads packages and compiles the planner.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = "SurgicalPlanning/surgical_planning"
EXTRAS = "[segment,track]"
OUT = "démo 耳"
# Each library's work: reading, searching, optimising, certifying, proposing, commands and report.
PLANNING_TESTS = [
    "anatomy",
    "geometry",
    "cli",
    "planning/test_certificate.py",
    "planning/test_diagnosis.py",
    "planning/test_lumina.py",
    "planning/test_problem_file.py",
    "planning/test_replanning.py",
    "planning/test_solving.py",
    "planning/procedures/test_command.py",
    "planning/procedures/test_presets.py",
    "report/test_saving.py",
    "test_manual.py",
]


def run(folder, *command):
    """Nothing of this checkout is on the path, and the compiled code goes with the folder."""
    kept = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "SURGPLAN_DATA")}
    kept["NUMBA_CACHE_DIR"] = str(folder / ".compiled")
    done = subprocess.run(command, cwd=folder, env=kept, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, f"{command}\n{done.stdout[-6000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def clone(folder):
    run(folder, "git", "clone", "--quiet", ROOT, "clone")
    return folder / "clone"


def demo_command():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    return re.search(r"(?m)^python3 .* demo --out demo$", readme)[0]


def install(folder, *requirements):
    if not (folder / "env").exists():
        run(folder, sys.executable, "-m", "venv", "env")
    run(folder, "env/bin/python", "-m", "pip", "install", "--no-compile", *requirements)


def install_with_extras(folder, url):
    torch = re.findall(r"torch==\S+", demo_command())
    install(folder, *torch, f"surgical-planning{EXTRAS} @ {url}")


def check_demo(out, with_models):
    assert json.loads((out / "plan.json").read_bytes())["status"] == "found"
    assert (out / "report.html").stat().st_size > 10_000
    assert (out / "phantom.findings.json").exists() == with_models
    assert any(out.glob("tracking/*.mp4")) == with_models


def run_demo(folder, with_models):
    said = run(folder, "env/bin/surgplan", "demo", "--out", OUT)
    check_demo(folder / OUT, with_models)
    assert ("pip install" in said) != with_models, said
    preset = "--procedure", "cochlea", "--out", "proposed.json"
    run(folder, "env/bin/surgplan", "propose", f"{OUT}/phantom.seg.nrrd", *preset)


def from_a_wheel(folder):
    source = clone(folder)
    # uv builds the wheel from an sdist, so this checks both.
    run(source, "uv", "build", "--python", sys.executable, "--out-dir", folder)
    (wheel,) = folder.glob("*.whl")
    tracked = run(source, "git", "ls-files", PACKAGE).splitlines()
    with zipfile.ZipFile(wheel) as archive:
        missing = {name.partition("/")[2] for name in tracked} - set(archive.namelist())
    assert tracked
    assert not missing, f"The wheel lacks {missing}"
    install(folder, wheel)
    run_demo(folder, with_models=False)
    install_with_extras(folder, wheel.as_uri())
    run_demo(folder, with_models=True)
    return f"{len(tracked)} files, {wheel.stat().st_size / 1e6:.0f} MB"


def from_a_git_url(folder):
    with_a_host = "git+file://localhost"  # older pip needs one
    install_with_extras(folder, clone(folder).as_uri().replace("file://", with_a_host))
    run_demo(folder, with_models=True)
    return ""


def as_the_readme_says(folder):
    source = clone(folder)
    run(source, "sh", "-c", demo_command())
    check_demo(source / "demo", with_models=True)
    return ""


def planning_tests(python, resolution, folder):
    source = clone(folder)
    pytest = re.findall(r'"(pytest[\w-]*>=[\d.]+)"', (source / "pyproject.toml").read_text())
    run(source, "uv", "venv", "--python", python, ".venv")
    options = "--python", ".venv", "--resolution", resolution, "--only-binary", ":all:"
    run(source, "uv", "pip", "install", *options, "-r", "pyproject.toml", *pytest)
    tests = [f"Testing/unit/{name}" for name in PLANNING_TESTS]
    return run(source, ".venv/bin/pytest", "-q", "--tb=short", *tests).splitlines()[-1]


CHECKS = {
    "wheel": from_a_wheel,
    "git": from_a_git_url,
    "readme": as_the_readme_says,
    "3.10": partial(planning_tests, "3.10", "highest"),
    "3.13": partial(planning_tests, "3.13", "highest"),
    "lowest": partial(planning_tests, "3.10", "lowest-direct"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"Of {', '.join(CHECKS)}. By default, all.")
    failed = False
    for name, check in [(name, CHECKS[name]) for name in parser.parse_args().checks or CHECKS]:
        began = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            try:
                verdict = f"passed. {check(Path(folder))}"
            except AssertionError as failure:
                failed, verdict = True, f"FAILED\n{failure}\n"
        print(f"{name}: {verdict} ({time.monotonic() - began:.0f} s)", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
