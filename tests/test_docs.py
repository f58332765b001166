"""The examples in the docs run as they are written."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, code_blocks

from reale.registry import installed_models


def run_block(block, reale):
    """`reale` runs in this process, which saves importing PyTorch for each line."""
    output = ""
    for line in block.splitlines():
        if line.startswith("reale "):
            status, printed, errors = reale(*shlex.split(line, comments=True)[1:])
            assert status == 0, errors
            output += printed
        else:
            subprocess.run(["bash", "-ec", line], check=True)
    return output


@pytest.fixture
def beside_docs(tmp_path, monkeypatch):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    monkeypatch.chdir(tmp_path)


def test_the_tutorial_fills_the_table_and_finds_the_missing_sale(reale, beside_docs, tmp_path):
    outputs = [run_block(block, reale) for block in code_blocks("docs/tutorial.md", "sh")]
    [prediction] = [output for output in outputs if output.split()[:3] == ["rank", "entity", "score"]]
    assert prediction.split()[5] == "alex"
    cells = (tmp_path / "filled/cells.csv").read_text()
    assert "orders,1002,country,Italy" in cells and "payment" not in cells


def test_the_readme_s_commands_for_own_data(reale, beside_docs):
    [block] = [block for block in code_blocks("README.md", "sh") if block.startswith("reale ")]
    assert "alex" in run_block(block, reale)


def test_the_command_is_installed():
    assert subprocess.check_output([Path(sys.executable).with_name("reale"), "--version"], text=True).startswith("0.")


def test_the_table_examples(reale, beside_docs):
    assert "1. freight" in run_block("".join(code_blocks("docs/tables.md", "sh")), reale)


@pytest.mark.parametrize("page", ["algebra", "python", "tables"])
def test_python_examples(page, beside_docs):
    script = "\n".join(code_blocks(f"docs/{page}.md", "python"))
    assert "assert" in script
    exec(script, {})


@pytest.fixture
def own_package(tmp_path, monkeypatch):
    source = code_blocks("docs/adding-a-model.md", "python")[0]
    assert len(source.splitlines()) < 40
    (tmp_path / "my_models.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    installed_models.cache_clear()
    yield tmp_path
    installed_models.cache_clear()


def test_an_own_model_trains_and_loads_only_when_named(reale, own_package, toy_folder):
    run = own_package / "run"
    assert reale("train", toy_folder, "--out", run, "--model", "my_models:Diagonal", "--epochs", 3)[0] == 0
    assert "name it with --model" in reale("evaluate", run, toy_folder)[2]
    assert reale("evaluate", run, toy_folder, "--model", "my_models:Diagonal")[0] == 0


def test_an_installed_model_needs_no_naming(reale, own_package, toy_folder):
    (own_package / "mine-1.dist-info").mkdir()
    (own_package / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (own_package / "mine-1.dist-info/entry_points.txt").write_text("[reale.models]\ndiagonal = my_models:Diagonal\n")
    assert reale("train", toy_folder, "--out", own_package / "run", "--model", "diagonal", "--epochs", 3)[0] == 0
    assert reale("evaluate", own_package / "run", toy_folder)[0] == 0


def test_the_conda_environment_has_the_pinned_versions():
    pins = {
        line.removeprefix("      - ") for line in (ROOT / "envs/reale.yaml").read_text().splitlines() if "==" in line
    }
    assert pins and pins <= set((ROOT / "envs/requirements.txt").read_text().splitlines())
