"""No command replaces what it reads or did not write, a run's files are checked, and memory limits are kept."""

import shutil

import pytest
import torch
from helpers import shop, write_facts

from reale import program
from reale.errors import RealeError
from reale.runs import folder, limits

QUICK = ["--model", "m-distmult", "--dim", 40, "--epochs", 2]
NAMES = ["history.csv", "labels.json", "weights.safetensors", "facts.safetensors", "record.json", ".lock"]


@pytest.fixture
def data(tmp_path):
    return write_facts(tmp_path / "facts.txt", shop())


@pytest.fixture
def run(reale, data, tmp_path):
    assert reale("train", data, "--out", tmp_path / "run", *QUICK)[0] == 0
    return tmp_path / "run"


def contents(place):
    return {path: path.read_bytes() for path in place.rglob("*") if path.is_file() and path.stat().st_size}


@pytest.mark.parametrize("name", NAMES)
def test_training_never_replaces_its_input_or_another_file_with_a_run_s_name(reale, tmp_path, name):
    data, before = write_facts(tmp_path / name, shop()), contents(tmp_path)
    status, _, errors = reale("train", data, "--out", tmp_path, *QUICK)
    assert status == 1 and name in errors and contents(tmp_path) == before


def test_files_that_only_look_like_a_run_s_are_left_alone(reale, data, tmp_path):
    for name in (
        "checkpoint-0123456789ab.safetensors",
        "checkpoint-my-own-file.safetensors",
        ".partial-0123abcd.notes",
    ):
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    assert reale("train", data, "--out", tmp_path, *QUICK)[0] == 0 and before.items() < contents(tmp_path).items()


def test_adding_replaces_no_file_either(reale, data, tmp_path):
    reale("train", data, "--out", tmp_path / "run", "--model", "rules")
    new, before = write_facts(tmp_path / "new/labels.json", shop(5, seed=1)), contents(tmp_path)
    for out in (tmp_path / "run", new.parent):
        assert reale("add", tmp_path / "run", new, "--out", out)[0] == 1 and contents(tmp_path) == before


def test_a_run_that_was_killed_among_its_last_files_is_trained_again(reale, data, tmp_path, monkeypatch):
    def stop_at_the_record(path, value, write=folder.write_json):
        if path.name == "record.json":
            raise KeyboardInterrupt
        write(path, value)

    with monkeypatch.context() as patch:
        patch.setattr(folder, "write_json", stop_at_the_record)
        assert reale("train", data, "--out", tmp_path / "run", *QUICK)[0] == 130
    assert reale("train", data, "--out", tmp_path / "run", *QUICK, "--seed", 1)[0] == 0


def test_ranks_replace_neither_the_data_nor_a_file_in_a_run_s_folder(reale, run, data, tmp_path):
    (tmp_path / "link.csv").symlink_to(data)
    (run / "notes.csv").write_text("mine")
    before = contents(tmp_path)
    for path in (data, tmp_path / "link.csv", run / "history.csv", run / "notes.csv", run / "test.json"):
        assert "would replace" in reale("evaluate", run, data, "--ranks", path)[2] and contents(tmp_path) == before
    assert [reale("evaluate", run, data, "--ranks", run / "ranks.csv")[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("name", ["weights.safetensors", "facts.safetensors", "labels.json"])
def test_a_flipped_bit_is_found(reale, run, name):
    content = bytearray((run / name).read_bytes())
    content[-20] ^= 1
    (run / name).write_bytes(content)
    assert f"{name} is damaged" in reale("predict", run, "sold", "p1", "?", "i1")[2]


def test_swapped_weights_and_edited_settings_are_found(reale, run, data, tmp_path):
    reale("train", data, "--out", other := tmp_path / "other", *QUICK, "--lr", 0.5)
    shutil.copy(run / "weights.safetensors", other)
    assert "from another run" in reale("evaluate", other, data)[2]
    (run / "record.json").write_text((run / "record.json").read_text().replace('"m-distmult"', '"hsimple"'))
    assert "record.json is damaged" in reale("evaluate", run, data)[2]


@pytest.mark.parametrize(
    ("line", "file"), [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")]
)
def test_a_control_group_s_memory_limit_counts(tmp_path, monkeypatch, line, file):
    write_facts(tmp_path / file, [["1000000000"]])
    write_facts(tmp_path / "job/step/memory.max", [["max"]])
    monkeypatch.setattr(limits, "OWN_GROUPS", write_facts(tmp_path / "cgroup", [[line]]))
    monkeypatch.setattr(limits, "GROUPS", tmp_path)
    limits.check_memory(10**7)
    with pytest.raises(RealeError, match=r"2\.4 GB, but this container or job has 1\.0 GB"):
        limits.check_memory(10**8)


def test_a_slurm_job_s_memory_limit_counts(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "500")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    with pytest.raises(RealeError, match=r"this SLURM job has 1\.0 GB"):
        limits.check_memory(10**8)


def test_a_failed_allocation_has_no_traceback(capsys):
    assert program.guarded(lambda: torch.empty(2**60, dtype=torch.uint8)) == 1
    assert capsys.readouterr().err.startswith("error: out of memory")
