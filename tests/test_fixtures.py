"""Every fixture goes through the real loop, with the real compilers."""

import pytest
from pallas_fix.commands.explain import recognise
from pallas_fix.rules import all_rules

from .support import fixtures, interpreting

# Their errors are any at all, or empty, so `explain` cannot know them when they are pasted.
_TOLD_BY_THE_TRACE = {"default-backend", "default-semantics", "out-dtype"}


def mend(fixture, pool, data=None):
    return fixtures.mend(data or fixture.path.read_bytes(), ".", pool, **fixture.options)


@pytest.mark.parametrize("fixture", fixtures.applicable("mended"), ids=str)
def test_is_mended_as_its_after_file_shows(fixture, pool):
    outcome, data, _ = mend(fixture, pool)
    assert data.decode() == fixture.after.read_text()
    assert (outcome.exit_status, outcome.summary.mended) == (0, 1)
    own = [finding for finding in outcome.findings if finding.rule == fixture.rule]
    assert {finding.edit.evidence.accepted for finding in own} == {"compiled"}
    if not fixture.options.get("allow_unproved"):
        assert all(finding.edit.evidence.numerics != "none" for finding in own)

    if own[0].compiler and fixture.rule not in _TOLD_BY_THE_TRACE:
        assert fixture.rule in [rule.name for rule in recognise(own[0].compiler)]

    again = mend(fixture, pool, data)
    assert (again.data, again.outcome.findings, again.outcome.summary.sound) == (data, (), 1)


@pytest.mark.parametrize("fixture", fixtures.applicable("sound"), ids=str)
def test_sound_kernel_is_not_touched(fixture, pool):
    outcome, data, _ = mend(fixture, pool)
    assert data == fixture.path.read_bytes()
    assert (outcome.exit_status, outcome.findings) == (0, ())
    assert [(k.status, k.accepted) for k in outcome.kernels] == [("sound", "compiled")]


@pytest.mark.parametrize("fixture", fixtures.applicable("left"), ids=str)
def test_fault_without_a_sound_edit_is_reported_and_left(fixture, pool):
    outcome, data, _ = mend(fixture, pool)
    assert data == fixture.path.read_bytes()
    [finding] = outcome.findings
    assert (outcome.exit_status, finding.rule, finding.status) == (1, fixture.rule, "left")
    assert finding.compiler or finding.reason
    assert finding.source_line == data.decode().split("\n")[finding.place.line - 1]


def test_after_files_compute_what_their_originals_do():
    compared = 0
    for fixture in fixtures.applicable("mended"):
        if fixture.path.stem not in ("plain_struct", "for_loop", "widen_result"):
            old, new = (interpreting.load(p.read_text()) for p in (fixture.path, fixture.after))
            arrays = old["inputs"]()
            if (want := interpreting.result(old, arrays)) is not None:
                assert interpreting.agree(want, interpreting.result(new, arrays)), fixture
                compared += 1
    assert compared > 35


def test_every_rule_has_fixtures():
    assert {fixture.rule for fixture in fixtures.of_every_jax()} == set(all_rules())
