"""Wrong edits are rejected, and agreement counts only where the edit could be seen."""

import random

import numpy as np
import pytest
from pallas_fix.probe.agreement import compare

from .support import equivalence, fixtures, mutating
from .support.kernels import CALL, IOTA, kernel

SAMPLED = random.Random(0).sample(fixtures.applicable("mended"), 8)


def mend(source, pool, entry=CALL, **options):
    return fixtures.mend(source.encode(), ".", pool, entry, **options)


@pytest.mark.parametrize(
    ("name", "slip"),
    [
        ("unsigned-dot/zero_point", "product += 128 * x"),
        ("unsigned-dot/zero_point", "if not (is_8_bit"),
        ("unsigned-dot/chunks", "256 -> 512"),
        ("out-dtype/warpgroup", "cast after"),
        ("float-iota/ramp", "jnp.int32 -> jnp.int16"),
        ("dot-dtype/int8_on_v4", "part.astype(jnp.int32) -> part"),
        ("ref-view/alias", "1024 -> 512"),
        ("reduction-dtype/unsigned_min", "31 -> 32"),
        ("out-dtype/warpgroup", "evaluated twice"),
    ],
)
def test_a_wrong_edit_is_rejected(name, slip, pool):
    mutant = next(
        m for m in mutating.mutants(fixtures.named(name), pool) if slip in f"{m.kind} {m.slip}"
    )
    assert mutating.survivor(mutant, pool) is None


@pytest.mark.parametrize("fixture", [f for f in SAMPLED if f.rule != "convolution"], ids=str)
def test_a_mutant_survives_only_if_it_is_equivalent(fixture, pool):
    mutants = list(mutating.mutants(fixture, pool))
    for mutant in random.Random(0).sample(mutants, min(1, len(mutants))):
        text = mutating.survivor(mutant, pool)
        assert not text or "same" in equivalence.verdict(fixture.after.read_text(), text)


def test_the_check_of_survivors_can_fail():
    real = fixtures.named("reduction-dtype/narrow_max").after.read_text()
    assert equivalence.verdict(real, real) == "same trace"
    assert "differs" in equivalence.verdict(real, real.replace("jnp.float32", "jnp.bfloat16"))


@pytest.mark.parametrize(
    "body",
    [
        "o_ref[...] = x_ref[...]\n@pl.when(x_ref[0, 0] != x_ref[0, 0] + 0 * x_ref[0, 0])\n"
        "def _():\n    pl.when(x_ref[0, 0] == 3)(lambda: o_ref.set({}))",
        "o_ref[...] = jnp.nan * {}",
        "o_ref[...] = 0 * {}.astype(jnp.int32).astype(jnp.float32) ** 2",
    ],
    ids=["never runs", "all NaN", "all zero"],
)
def test_a_kernel_that_hides_the_edit_is_no_evidence(body, pool):
    source = kernel(body.format("lax.broadcasted_iota(jnp.float32, x_ref.shape, 1)"))
    [finding] = mend(source, pool).outcome.findings
    assert finding.edit.evidence.compared == ("expression",)
    assert "no output was seen to depend on the edit" in finding.edit.evidence.detail


def test_a_kernel_that_shows_the_edit_is_evidence(pool):
    [finding] = mend(IOTA, pool).outcome.findings
    assert finding.edit.evidence.compared == ("kernel", "expression")


def test_an_interpreter_that_is_known_to_be_wrong_is_not_used(pool):
    source = IOTA.replace("x_ref[...] +", "pltpu.prng_random_bits(x_ref.shape).astype(float) +")
    source = source.replace(
        "\n\ndef kernel", "from jax.experimental.pallas import tpu as pltpu\n\ndef kernel"
    )
    [finding] = mend(source, pool).outcome.findings
    assert finding.edit.evidence.compared == ("expression",)


def test_large_operands_are_compared_by_expression(pool):
    blocked = "out, grid=(4096,), in_specs=[block], out_specs=block)"
    source = IOTA.replace("out)", blocked) + "block = pl.BlockSpec((8, 1024), lambda i: (i, 0))\n"
    [finding] = mend(source, pool, "run(jnp.zeros((32768, 1024)))").outcome.findings
    assert (finding.status, finding.edit.evidence.compared) == ("mended", ("expression",))


def test_steps_before_a_fault_with_no_fix_are_unproved_but_other_kernels_are_mended(pool):
    stuck = "o_ref[...] = jnp.sort(x_ref[...] + x_ref[...].astype(jnp.uint32).sum())"
    source = IOTA + kernel(stuck, suffix="2", header="")
    entry = f"{CALL}, run2(float32[32,128])"
    outcome, data, _ = mend(source, pool, entry)
    statuses = {finding.rule: finding.status for finding in outcome.findings}
    assert statuses == {
        "float-iota": "mended",
        "reduction-dtype": "unproved",
        "missing-primitive": "left",
    }
    assert stuck.encode() in data
    assert stuck.encode() not in mend(source, pool, entry, allow_unproved=True).data


def test_two_faults_that_need_the_same_place_edited_do_not_collide(pool):
    source = fixtures.named("ref-view/alias").path.read_text()
    source = source.replace("staged[...] * 4", "jnp.zeros_like(x_ref[...]) + staged[...]")
    outcome, data, _ = mend(source, pool, "run(float32[256]), run(int32[128])", targets=["h100"])
    assert outcome.exit_status == 0
    assert data.count(b"jnp.uint8") == 1


def test_bits_are_compared_exactly():
    zero, one = np.float32([0.0]), np.float32([1.0])
    assert compare(zero, -zero, None).agreement == "differs"
    assert compare(one, np.nextafter(one, 2), None).agreement == "differs"
    assert compare(one, np.nextafter(one, 2), 1e-6).agreement == "close"
    assert compare(one, one * np.nan, 1e9).agreement == "differs"
    assert compare(np.int32([2**30]), np.int32([2**30 + 1]), 1e9).agreement == "differs"
