import pytest

import fuzzing


@pytest.mark.filterwarnings("ignore:Extension size")
@pytest.mark.parametrize("kind", fuzzing.KINDS, ids=lambda kind: kind.__name__)
def test_a_damaged_file_is_read_soundly_or_refused_with_a_message(kind, tmp_path):
    assert fuzzing.faults(kind, tmp_path, rounds=50) == {}


def test_a_reader_that_trusts_its_file_is_caught(tmp_path):
    def numbers(folder):
        (folder / "a.txt").write_text("1 2 3")
        yield "a.txt", lambda path: list(map(int, path.read_bytes().split()))

    assert "ValueError" in str(list(fuzzing.faults(numbers, tmp_path, rounds=50)))
