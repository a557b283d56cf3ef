import json
from pathlib import Path

import pytest

from nram_bench import InputError, load_results
from nram_bench.storage.record_files import DamagedRecord, json_files, read_record

TEXT = (Path(__file__).parents[1] / "formats" / "v1" / "mlp.json").read_text()
RECORD = json.loads(TEXT)


def read_records(folder):
    return list(filter(None, map(read_record, json_files(folder))))


def test_records_are_found_at_any_depth_among_other_files(tmp_path):
    deep = tmp_path / "a" / "b"
    deep.mkdir(parents=True)
    (deep / "loop").symlink_to(tmp_path)
    (deep / "one.json").write_text(TEXT)
    (tmp_path / "two.JSON").write_text(
        json.dumps(RECORD | {"added later": 1}, indent=1), encoding="utf-8-sig"
    )
    (tmp_path / "._one.json").write_bytes(b"\0\5")
    (tmp_path / "benchmark.json").write_text('{"machine_info": {}, "benchmarks": [], "version": "5"}')
    (tmp_path / "speed.json").write_text('[{"backend": "numba", "seconds": 1}]')
    found = read_records(tmp_path)
    assert [each.path.name for each in found] == ["two.JSON", "one.json"]
    assert found[0].record == found[1].record


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not whole JSON"),
        (TEXT[:200].encode(), "not whole JSON"),
        (b"[" * 100_000, "not whole JSON"),
        (b"\xff\xfe", "not UTF-8"),
        (json.dumps(RECORD | {"status": "lost"}).encode(), "field 'status'"),
        (json.dumps(RECORD | {"seconds": float("nan")}).encode(), "field 'seconds'"),
        (
            json.dumps({key: RECORD[key] for key in RECORD.keys() - {"solved"}}).encode(),
            "lacks the field 'solved'",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_record_is_named(tmp_path, content, reason):
    (tmp_path / "run.json").write_bytes(content)
    (found,) = read_records(tmp_path)
    assert found == DamagedRecord(tmp_path / "run.json", found.reason)
    assert reason in found.reason


def test_anything_under_a_runs_own_name_counts_as_its_record(tmp_path):
    (tmp_path / f"default-numba-{RECORD['key']}.json").write_text("{}")
    assert [found.reason for found in read_records(tmp_path)] == ["it holds no fields"]


@pytest.mark.parametrize("content", [RECORD, {"protocol": 1, "recipe": "reshaped"}])
def test_a_newer_format_is_refused(tmp_path, content):
    (tmp_path / "run.json").write_text(json.dumps(content | {"format": 3}))
    with pytest.raises(InputError, match=r"run\.json: record format 3 is newer .* Upgrade nram-bench\.$"):
        read_records(tmp_path)


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="There is no folder or file"):
        load_results(tmp_path / "absent")
