import base64
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import surgical_planning as sp
from surgical_planning.report.wording import at_least, at_most

# Run in the page: where the picture, the marks and the axes' letters put things, seen from a side.
PROBE = """<script>
const seen = {};
if (renderer) for (const side of "AS") {
  document.querySelector(`[data-side=${side}]`).click();
  structures.forEach((structure) => (structure.visible = structure.name === "=nerve"));
  tubes[0].visible = false;
  const letters = {};
  overlay.pen.fillText = (text, x, y) => (letters[text] = [x, y]);
  draw();
  const { gl } = renderer, { width, height } = solidsCanvas;
  const pixels = new Uint8Array(4 * width * height), xs = [], ys = [];
  gl.readPixels(0, 0, width, height, gl.RGBA, gl.UNSIGNED_BYTE, pixels);
  for (let n = 0; n < width * height; n++) if (pixels[4 * n + 2] < 250)
    xs.push(n % width / width * camera.width), ys.push((1 - n / width / height) * camera.height);
  const mean = (values) => values.reduce((a, b) => a + b) / values.length;
  const [x, y] = camera.project(scene.paths[0].line[0]), scale = camera.pixelsPerMm;
  seen[side] = { letters, nerve: [(mean(xs) - x) / scale, (mean(ys) - y) / scale] };
}
if (renderer) {
  const canvas = document.querySelector("[data-close-up*=nerve]");
  const { centre, half } = JSON.parse(canvas.dataset.closeUp);
  const perMm = canvas.width / (3 * half), middle = canvas.width / 2;
  const row = canvas.getContext("2d").getImageData(0, middle - 6 * perMm, canvas.width, 1).data;
  const xs = [...Array(canvas.width).keys()].filter((x) => row[4 * x + 2] < 250);
  seen.closeUp = [xs[0], xs.at(-1)].map((x) => centre[0] + (x - middle) / perMm);
}
seen.message = document.getElementById("no-3d").offsetHeight > 0;
document.body.textContent = JSON.stringify(seen);
</script>"""


def page_of(plan, folder):
    return sp.save(plan, folder)[-2].read_text("utf-8")


def text_of(page):
    return " ".join(re.sub(r"(?s)<(script|style).*?</\1>|<.*?>", " ", page).split())


def scene_of(page):
    return json.loads(re.search(r'id="scene">(.*?)</script>', page)[1])


def probed(plan, folder, *flags):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    page = folder / "probed.html"
    page.write_text(page_of(plan, folder).replace("</body>", PROBE + "</body>"), "utf-8")
    command = [
        chromium, "--headless", "--no-first-run", "--disable-background-networking",
        "--disable-component-update", "--disable-sync", "--disable-quic",
        f"--user-data-dir={folder / 'browser'}", "--window-size=900,800", "--dump-dom", *flags,
    ]  # fmt: skip
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    dom = subprocess.run([*command, page.as_uri()], capture_output=True, timeout=90).stdout.decode()
    return json.loads(re.search(r"<body.*?>(.*)", dom)[1].removesuffix("</body></html>"))


def test_the_page_gives_clearance_margin_crossing_and_contact(a_plan, tmp_path):
    text = text_of(page_of(a_plan, tmp_path))
    assert "not a medical device" in text
    assert re.search(r"=nerve (2.99|3.00) 0.40 0.00 (2.59|2.60)", text)
    assert "Crosses skin over 3.0 mm" in text
    assert "Enters target by 2.00 mm" in text


def test_users_text_is_escaped(a_plan, tmp_path):
    page = page_of(a_plan, tmp_path)
    assert "&lt;/script&gt;&lt;b&gt;Größe" in page
    assert page.count("</script>") == 2


def test_figures_are_rounded_to_the_safe_side():
    assert (at_least(0.399), at_least(-1e-9), at_most(0.401)) == ("0.39", "0.00", "0.41")


def test_a_blocked_plan_shows_its_diagnosis(a_blocked_plan, tmp_path):
    page = page_of(a_blocked_plan, tmp_path)
    assert "Blocked" in text_of(page)
    assert "In the way =nerve" in text_of(page)
    assert scene_of(page)["diagnosis"]["position"] == list(a_blocked_plan.diagnosis.position)


def test_a_plan_without_obstacles_says_that_no_margin_applies(a_problem, tmp_path):
    plan = sp.plan(a_problem.replace(avoid={}), first_only=True)
    assert "No margin applies" in page_of(plan, tmp_path)


def test_a_region_to_keep_out_of_is_drawn_where_it_is(a_problem, tmp_path):
    region = sp.KeepOut(name="implant", points=[(30, 14, 25)], radius=2)
    page = page_of(sp.plan(a_problem.replace(keep_out=[region]), first_only=True), tmp_path)
    (mesh,) = (s["mesh"] for s in scene_of(page)["structures"] if s["name"] == "implant")
    steps = np.frombuffer(base64.b64decode(mesh["vertices"]), "<u2").reshape(-1, 3)
    radii = np.linalg.norm(steps * mesh["step"] + mesh["corner"] - [30, 14, 25], axis=1)
    np.testing.assert_allclose(radii, 2, atol=1e-3)


def test_the_view_and_its_letters_are_not_mirrored(a_plan, tmp_path):
    seen = probed(a_plan, tmp_path, "--use-angle=swiftshader", "--enable-unsafe-swiftshader")
    front, above = seen["A"], seen["S"]
    # What is in view of the nerve is centred 10 mm right of the start, 6.5 in front, 0.25 below.
    np.testing.assert_allclose(front["nerve"], [-10, 0.25], atol=0.15)
    np.testing.assert_allclose(above["nerve"], [10, -6.5], atol=0.2)
    assert front["letters"]["R"][0] < front["letters"]["L"][0]
    assert front["letters"]["S"][1] < front["letters"]["I"][1]
    assert above["letters"]["L"][0] < above["letters"]["R"][0]
    assert above["letters"]["A"][1] < above["letters"]["P"][1]
    # The close-up is seen from above too, and 6 mm in front of the path it shows the nerve.
    np.testing.assert_allclose(seen["closeUp"], [19.5, 24.5], atol=0.15)
    assert not seen["message"]


def test_a_browser_without_webgl_is_told_so(a_plan, tmp_path):
    assert probed(a_plan, tmp_path, "--disable-3d-apis") == {"message": True}


def test_a_real_ears_page_is_small_self_contained_and_anonymous(shared, tmp_path):
    problem = sp.read_problem(shared / "problems" / "ear-lt143-cochlea.json")
    page = page_of(sp.plan(problem, first_only=True), tmp_path)
    shown = {structure["name"] for structure in scene_of(page)["structures"]}
    assert len(page) < 5e6
    assert shown >= set(problem.avoid)
    readable = re.sub(r'"(vertices|triangles)": ".*?"|href="data:image/png;.*?"', "", page)
    assert not re.search(r"lt143|nrrd|https?:|\b(src|href)=|url\(", readable)
