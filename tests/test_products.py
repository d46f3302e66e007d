"""`unsigned-dot` in every spelling, and wherever a kernel can hold it."""

import pytest

from .support import fixtures, interpreting
from .support.kernels import HEADER, kernel

SQUARES = "run(uint8[128,128], uint8[128,128])"
WIDE = "preferred_element_type=jnp.int32"
OUT = "arrays[0].shape, jnp.int32"


def mend(source, pool, entry=SQUARES, **options):
    return fixtures.mend(source.encode(), ".", pool, entry, **{"targets": ["tpu-v5e"], **options})


def assert_mended_alike(source, pool, strategy):
    outcome, data, _ = mend(source, pool)
    assert outcome.exit_status == 0
    assert {finding.edit.strategy for finding in outcome.findings} == {strategy}
    old, new = interpreting.load(source), interpreting.load(data)
    arrays = [x[:128, :128] for x in interpreting.load(_RANDOM)["inputs"]()[1:] * 2]
    assert interpreting.agree(interpreting.result(old, arrays), interpreting.result(new, arrays))


_RANDOM = fixtures.named("unsigned-dot/zero_point").path.read_text()


@pytest.mark.parametrize(
    "product",
    [
        f"x.dot(y, {WIDE})",
        f"lax.dot(x, y, {WIDE})",
        f"jax.numpy.matmul(x.T.T, y, {WIDE})",
        f"jnp.tensordot(x, y, ([1], [1]), {WIDE})",
        f"jnp.einsum('ik,jk->ij', x, y, {WIDE})",
        "lax.dot_general(x, y, (((1,), (1,)), ((), ())), None, jnp.int32)",
    ],
)
def test_spellings(product, pool):
    source = kernel(f"x, y = x_ref[...], y_ref[...]\no_ref[...] = {product}", OUT)
    assert_mended_alike(source, pool, "zero-point")


def test_in_place_in_a_loop_under_when(pool):
    body = """
        @pl.when(x_ref[...].astype(jnp.int32).max() > 0)
        def _():
            def step(_, x):
                x @= y_ref[...]
                return x
            o_ref[...] = lax.fori_loop(0, 2, step, x_ref[...])
    """
    assert_mended_alike(kernel(body), pool, "int8-wrap")


def test_the_edit_keeps_the_meaning_for_floats_that_no_driver_showed(pool):
    source = kernel("o_ref[...] = x_ref[...] @ y_ref[...]")
    data = mend(source, pool).data
    arrays = [x[:128, :128] / 7 for x in interpreting.load(_RANDOM)["inputs"]()[1:] * 2]
    old, new = (interpreting.traced(interpreting.load(s), arrays) for s in (source, data))
    assert data != source.encode()
    assert str(old.jaxpr) == str(new.jaxpr)


def test_a_function_that_callers_choose_is_still_called(pool):
    call = f"CHOSEN[0](x_ref[...], y_ref[...], dimension_numbers=AXES, {WIDE})"
    settings = "CHOSEN, AXES = [lax.dot_general], (((1,), (0,)), ((), ()))\n"
    outcome, data, _ = mend(kernel(f"o_ref[...] = {call}", OUT) + settings, pool)
    assert outcome.findings[0].edit.strategy == "zero-point"
    assert b"CHOSEN[0], x_ref[...]" in data


def test_a_product_that_wraps_warns_with_a_value(pool):
    [finding] = mend(kernel("o_ref[...] = x_ref[...] @ y_ref[...]"), pool).outcome.findings
    [warning] = finding.warnings
    assert " in uint8" in warning
    assert "--strategy unsigned-dot=widen-result" in warning


def test_int32_cast_on_request_is_rejected_by_the_tpu_compiler(pool):
    source = kernel(f"o_ref[...] = jnp.dot(x_ref[...], y_ref[...], {WIDE})", OUT)
    asked = {"strategies": {"unsigned-dot": "int32-cast"}}
    outcome, data, _ = mend(source, pool, **asked)
    assert (outcome.exit_status, data) == (1, source.encode())
    assert "Bad lhs/rhs type" in outcome.findings[0].rejected[0].reason

    [lowered] = mend(source, pool, verify="lower", **asked).outcome.findings
    assert (lowered.status, lowered.edit.evidence.accepted) == ("mended", "lowered")
    assert "known to refuse" in lowered.warnings[0]
    assert mend(source, pool, verify="lower").outcome.findings[0].edit.strategy == "zero-point"


def test_one_edit_serves_several_targets(pool):
    source = kernel(f"o_ref[...] = jnp.dot(x_ref[...], y_ref[...], {WIDE})", OUT)
    [finding] = mend(source, pool, targets=["tpu-v5e", "tpu-v4"]).outcome.findings
    assert finding.edit.strategy == "bf16-chunks"
    assert set(finding.edit.evidence.targets) == {"tpu-v5e", "tpu-v4"}


def test_triton_is_told_of_its_tensor_cores(pool):
    fixture = fixtures.named("unsigned-dot/triton")
    outcome = fixtures.mend(fixture.path.read_bytes(), ".", pool, **fixture.options).outcome
    assert "--strategy unsigned-dot=zero-point keeps them" in outcome.findings[0].warnings[0]


def test_backward_kernel_under_vmap_and_grad(pool):
    source = kernel(f"o_ref[...] = jnp.dot(x_ref[...], y_ref[...], {WIDE})", OUT, header=HEADER) + (
        "\n\n@jax.custom_vjp\ndef layer(x):\n    return x\n\n\n"
        "def backward(_, g):\n"
        "    return (run(g.astype(jnp.uint8), g.astype(jnp.uint8)).astype(g.dtype),)\n\n\n"
        "layer.defvjp(lambda x: (x, None), backward)\n"
    )
    entry = "jax.vmap(jax.grad(lambda x: (layer(x) * x).sum()))(float32[2,128,128])"
    outcome = mend(source, pool, entry).outcome
    assert (outcome.exit_status, outcome.summary.mended) == (0, 1)
