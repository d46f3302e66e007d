"""The formats for programs, and users' text in them."""

import json
from pathlib import Path

from sarif_pydantic import Sarif

from .support.command import commit_all, report, tool, write
from .support.kernels import LOAD

HOSTILE = "a,b:`c`\n::error::%0A\x1b[2J<b>@all.py"


def test_json_version_1_keeps_its_fields():
    write({"k.py": LOAD})
    outcome = report("fix", "--static")
    [finding], [kernel], [file] = outcome["findings"], outcome["kernels"], outcome["files"]
    promised = [
        (outcome, "version exit_status targets jax static summary problems notes commits branch"),
        (outcome["summary"], "found reached sound mended left skipped"),
        (
            finding,
            "rule status source_line cause compiler targets kernels reason warnings rejected",
        ),
        (finding["place"], "path line column end_line end_column"),
        (finding["edit"], "strategy description diff"),
        (finding["edit"]["evidence"], "accepted numerics targets compared detail largest_error"),
        (kernel, "name place status accepted reason entry"),
        (file, "path diff written"),
    ]
    assert outcome["version"] == 1
    for record, fields in promised:
        assert set(fields.split()) <= record.keys()


def test_sarif():
    write({"my kernels/é.py": LOAD})
    log = Sarif.model_validate(json.loads(tool("check", "--static", "--format=sarif").stdout))
    [run] = log.runs
    [result] = run.results
    place = result.locations[0].physical_location
    assert (log.version, result.rule_id) == ("2.1.0", run.tool.driver.rules[0].id)
    assert (place.artifact_location.uri, place.region.start_line) == ("my%20kernels/%C3%A9.py", 8)


def test_github_annotations_keep_a_name_as_text():
    write({HOSTILE: LOAD})
    error, summary = tool("check", "--static", "--format=github").stdout.splitlines()
    assert error.startswith(
        r"::error file=a%2Cb%3A`c`\n%3A%3Aerror%3A%3A%250A\x1b[2J<b>@all.py,line=8,"
    )
    assert summary.startswith("::notice ")


def test_the_terminal_and_markdown_keep_a_name_as_text():
    write({HOSTILE: LOAD.replace("),))", "),))  # ``` \x1b[2J")})
    commit_all()
    ran = tool("migrate", "--static", "--report=report.md")
    text = Path("report.md").read_text()
    assert ran.returncode == 0
    assert "\x1b" not in ran.stdout + text
    assert "\n::error" not in ran.stdout + text
    assert r"### `` a,b:`c`\n::error::%0A\x1b[2J<b>@all.py:8:18 ``" in text
    assert "\n````diff\n" in text
