"""The docs and the layout say what the product does."""

import ast
import re
import shlex
import shutil

import pytest
from pallas_fix.commands import main
from pallas_fix.engine import config
from pallas_fix.rules import all_rules

from .support import ROOT, reference
from .support.command import commit_all, tool

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


def test_the_readme_shows_real_output():
    [session] = blocks("README.md", "console")
    typed, shown = session.split("\n", 1)
    shutil.copy(ROOT / "fixtures" / "demo.py", ".")
    commit_all()
    ran = tool(*shlex.split(typed)[2:])
    printed = " ".join((ran.stderr + ran.stdout).split())
    assert ran.returncode == 0
    for part in shown.split("[...]\n"):
        assert " ".join(part.split()) in printed


def test_the_rule_reference_is_up_to_date():
    assert (ROOT / "docs" / "rules.md").read_text() == reference.page()


def test_every_rule_explains_itself():
    assert [rule.name for rule in all_rules().values() if "\n\n" not in rule.text] == []


def test_every_option_and_key_is_documented():
    usage = (ROOT / "docs" / "usage.md").read_text()
    options = {p.opts[-1] for c in main.commands.values() for p in c.params if "-" in p.opts[-1]}
    assert [
        option for option in options if f"`{option}" not in usage and f" {option}" not in usage
    ] == []
    [example] = blocks("docs/usage.md", "toml")
    assert len(config.parse(example.encode())) == len(config._KEYS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_private_jax_is_imported_in_one_corner():
    def imported(path):
        nodes = ast.walk(ast.parse(path.read_text()))
        return " ".join(ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom))

    homes = {p.parent.name for p in ROOT.glob("codemods/**/*.py") if "jax._src" in imported(p)}
    assert homes == {"internals"}
