"""Every command in the docs, also one that is too long to run or has placeholders, names only things that exist."""

import re
import shlex

import pytest
import yaml
from helpers import ROOT, code_blocks

from reale.cli.parser import build_parser

PAGES = [ROOT / "README.md", ROOT / "config/README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(program):
    lines = [line for page in PAGES for block in code_blocks(page, "sh") for line in block.splitlines()]
    lines += [span for page in PAGES for span in re.findall(r"(?<!`)`([^`\n]+)`", page.read_text())]
    found = [shlex.split(line, comments=True)[1:] for line in sorted(set(lines)) if line.startswith(f"{program} ")]
    assert found
    return found


def test_reale_has_each_command_and_option():
    [parsers] = [action.choices for action in build_parser()._actions if isinstance(action.choices, dict)]
    for name, *words in commands("reale"):
        if name != "COMMAND":
            options = {option for action in parsers[name]._actions for option in action.option_strings}
            assert set(re.findall(r"--[\w-]+", " ".join(words))) <= options, (name, words)


def test_snakemake_has_each_option_target_file_and_config_key():
    parser = pytest.importorskip("snakemake.cli").get_argument_parser()
    keys = set(yaml.safe_load((ROOT / "config/config.yaml").read_text()))
    for words in commands("snakemake"):
        options = parser.parse_args(words)
        for target in set(options.targets) - {"all", "snapshot"}:
            assert (ROOT / "results/reference" / target.rpartition("/")[2]).is_file(), words
        assert all((ROOT / file).exists() for file in options.configfile or []), words
        assert {entry.partition("=")[0] for entry in options.config or []} <= keys, words


def test_each_script_and_make_target_exists():
    for script, *_ in commands("python"):
        assert script == "-m" or (ROOT / script).is_file(), script
    for target, *_ in commands("make"):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()


def test_each_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], (page, anchor)
