"""Old Pallas names, as the source alone shows them."""

from pathlib import Path

import pallas_fix
import pytest

from .support.command import write
from .support.fixtures import JAX
from .support.kernels import RENAMED, RENAMED_MENDED

PL = "from jax.experimental import pallas as pl\n"
TPU = "from jax.experimental.pallas import tpu as pltpu\n"


def fix(source, **options):
    write({"k.py": source})
    return pallas_fix.fix(**options), Path("k.py").read_text()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (RENAMED, RENAMED_MENDED),
        (f"{PL}{TPU}x = pltpu.ANY  # why\n", f"{PL}x = pl.ANY  # why\n"),
        (f"{TPU}x = pltpu.ANY, pltpu.VMEM\n", f"{PL}{TPU}x = pl.ANY, pltpu.VMEM\n"),
        (
            "from jax.experimental.pallas import triton as plgpu\nplgpu.TritonCompilerParams()\n",
            "from jax.experimental.pallas import triton as plgpu\nplgpu.CompilerParams()\n",
        ),
        (f"{PL}pl.semaphore_wait(s, dec=2)\n", f"{PL}pl.semaphore_wait(s, value=2)\n"),
        (
            f"{PL}pl.store(a, (i,), pl.load(b, (i, slice(2))))\nPL = pl\n",
            f"{PL}a[i] = b[i, :2]\nPL = pl\n",
        ),
        (f"{PL}x = pl.load(a or b, ()).T, pl\n", f"{PL}x = (a or b)[...].T, pl\n"),
    ],
)
def test_an_edit_that_holds_for_every_operand_needs_no_driver(old, new):
    outcome, text = fix(old)
    assert (text, outcome.exit_status) == (new, 0)
    assert {f.edit.evidence[:2] for f in outcome.findings} == {("unchecked", "structural")}


@pytest.mark.parametrize(
    "source",
    [
        f"{PL}def f(pl):\n    return pl.load(a, (0,))\n",
        "import polars as pl  # not pallas\npl.load(a, (0,))\n",
        f"{TPU}try:\n    P = pltpu.CompilerParams\nexcept:\n    P = pltpu.TPUCompilerParams\n",
        f"import jax\n{TPU}if jax.__version_info__ < (0, 6):\n    P = pltpu.TPUCompilerParams\n",
        f"{PL}'pl.load(a, (0,))'  # pl.load(a, (0,))\n",
    ],
    ids=["shadowed", "another package", "try", "version check", "text"],
)
def test_is_left_alone(source):
    outcome, text = fix(source, static=True)
    assert (text, outcome.findings) == (source, ())


def test_a_rewrite_that_no_driver_reached_is_only_suggested():
    source = f"{PL}x = pl.load(a, (i,), mask=m)\n"
    outcome, text = fix(source)
    assert (text, outcome.exit_status, outcome.findings[0].status) == (source, 1, "unproved")
    assert "pltriton.load(a.at[i], mask=m)" in fix(source, allow_unproved=True)[1]


def test_a_name_with_no_replacement_is_explained():
    [finding] = fix(f"{TPU}pltpu.device_id()\n")[0].findings
    assert (finding.status, finding.cause) == ("left", "pltpu.device_id was removed in JAX 0.6.0")
    assert "axis_index" in finding.reason


def test_a_deprecated_name_is_a_note_unless_it_is_selected():
    name = "pltpu.HOST" if JAX.startswith("0.10") else "pl.reciprocal"
    source = f"{PL}{TPU}x = {name}, pl, pltpu\n"
    outcome, text = fix(source)
    assert (text, outcome.exit_status, outcome.findings[0].status) == (source, 0, "note")
    assert name not in fix(source, select=["moved-api"])[1]


def test_a_slice_whose_meaning_changed_is_a_note_from_then_on():
    source = f"{PL}x = pl.ds(4, None), pl.ds(0, 4)\n"
    outcome, text = fix(source)
    assert (text, outcome.exit_status) == (source, 0)
    assert [f.status for f in outcome.findings] == ["note"] * (not JAX.startswith("0.10"))


def test_no_name_is_written_that_the_projects_oldest_jax_lacks():
    write({"pyproject.toml": '[project]\ndependencies = ["jax[tpu]>=0.5.1"]\n'})
    outcome, text = fix(RENAMED)
    assert (text, outcome.exit_status) == (RENAMED, 1)
    assert "waits for JAX 0.6.2" in outcome.findings[0].reason
    assert fix(RENAMED, min_jax="0.6.2")[1] == RENAMED_MENDED


def test_jax_s_own_pallas_code_gets_no_edit():
    import jax.experimental.pallas.ops as ops

    outcome = pallas_fix.check(*ops.__path__, static=True)
    assert outcome.summary.found > 10
    assert {finding.status for finding in outcome.findings} <= {"note"}
