import shutil

import pytest

import surgical_planning as sp
from cases import chain, that_ran
from surgical_planning.anatomy.packing import masks_of
from toy_body import toy_body


def test_the_networks_and_pasm_as_two_steps_give_what_segmenting_does(toy_model, tmp_path):
    shutil.copytree(toy_model.folder, tmp_path / "toy")
    sp.write_scan(toy_body(20)[0], tmp_path / "ct.nrrd")
    steps = chain(
        ct=("scan", {}, {"path": "ct.nrrd"}),
        networks=("networks", {"scan": "ct"}, {"model": "toy"}),
        pasm=("pasm", {"scan": "ct", "chances": "networks"}, {"model": "toy"}),
    )
    case = sp.Case(steps=steps, folder=tmp_path)
    sp.run_case(case, until="networks")
    done, whole = sp.run_case(case), sp.segment(tmp_path / "ct.nrrd", toy_model)
    assert (that_ran(done), done["pasm"].findings) == (["pasm"], whole.findings)
    for name, mask in masks_of(done["pasm"].value).items():
        assert (mask.values == masks_of(whole.anatomy)[name].values).all()
        assert done["pasm"].value[name].allowance.outward == whole.anatomy[name].allowance.outward

    (tmp_path / "toy" / "CARD.md").write_text("Any change to a model's folder counts.")
    assert that_ran(sp.run_case(case, until="networks")) == ["networks"]
    with pytest.raises(sp.InputError, match="another model's"):
        sp.run_case(case.changed("pasm", model="thorax"))
