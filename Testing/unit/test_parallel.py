import threading

import pytest

import surgical_planning as sp
from surgical_planning import parallel


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(parallel, "cores", lambda: 2)


def test_results_keep_their_order_and_only_the_caller_tells_of_progress():
    second_is_done, told = threading.Event(), []

    def work(name):
        return second_is_done.wait(30) if name == "first" else second_is_done.set()

    def progress(*words):
        told.append((*words, threading.get_ident()))

    results = parallel.for_each(["first", "second"], work, progress, "Doing")
    assert list(results.items()) == [("first", True), ("second", None)]
    here = threading.get_ident()
    assert told == [(0, "Doing first", here), (0.5, "Doing second", here)]


def test_cancelling_leaves_the_rest_undone():
    begun = []

    def work(name):
        begun.append(name)
        threading.Event().wait(0.05)

    def cancel(*_):
        raise sp.Cancelled

    with pytest.raises(sp.Cancelled):
        parallel.for_each(list(map(str, range(200))), work, cancel)
    assert len(begun) < 200
