"""The editor changes nothing but the edit, however the file is written and saved."""

import os
from pathlib import Path

import pallas_fix
import pytest
from hypothesis import given, settings

from .support import fixtures, generating
from .support.command import git, snapshot, tool, write
from .support.kernels import CALL, HEADER, LOAD, LOAD_MENDED, kernel


def test_generated_kernels(pool):
    edited = []

    @settings(max_examples=14)
    @given(generating.kernels())
    def check(generated):
        edited.append(generating.check(generated, pool))

    check()
    assert sum(edited) > len(edited) / 2


@pytest.mark.parametrize("style", generating.STYLES)
def test_a_file_gets_the_same_edit_however_it_was_saved(style, pool):
    fixture, saved = fixtures.named("reduction-dtype/unsigned_sum"), generating.STYLES[style]
    mended = fixtures.mend(saved(fixture.path.read_text()), ".", pool, **fixture.options)
    assert mended.data == saved(fixture.after.read_text())


@pytest.mark.parametrize("style", generating.STYLES)
def test_git_applies_the_patch(style):
    saved = generating.STYLES[style]
    write({"my kernels/é.py": saved(HEADER + "import numpy\nx = pl.load(r, (0,)), pl\n")})
    git("apply", input=tool("fix", "--static", "--dry-run", text=False).stdout)
    assert snapshot() == {"my kernels/é.py": saved(HEADER + "import numpy\nx = r[0], pl\n")}


def test_mode_is_kept():
    write({"k.py": LOAD})
    os.chmod("k.py", 0o751)
    pallas_fix.fix(static=True)
    assert (Path("k.py").read_text(), os.stat("k.py").st_mode & 0o777) == (LOAD_MENDED, 0o751)


def test_a_long_expression_elsewhere_does_not_matter():
    rest = f"\ntotal = {' + '.join(['1'] * 400)}\n"
    write({"k.py": LOAD + rest})
    pallas_fix.fix(static=True)
    assert Path("k.py").read_text() == LOAD_MENDED + rest


def test_an_import_never_goes_above_what_configures_jax(pool):
    header = "import os\n\nos.environ['A'] = '1'\n\n" + HEADER.replace(
        "import jax.numpy as jnp\n", ""
    )
    source = kernel("o_ref[...] = x_ref[...] + x_ref[...]", header=header)
    text = fixtures.mend(source.encode(), ".", pool, "run(int8[32,128])").data.decode()
    assert text.index("os.environ") < text.index("import jax.numpy as jnp")


def test_a_helper_from_an_earlier_run_is_used_again(pool):
    body, entry = "o_ref[...] = x_ref[...] + x_ref[...]", "run(int8[32,128])"
    first = fixtures.mend(kernel(body).encode(), ".", pool, entry).data
    more = first + kernel(body, suffix="2", header="").encode()
    second = fixtures.mend(more, ".", pool, entry.replace("run", "run2")).data
    assert (second.count(b"def _in_32_bits"), second.count(b"= _in_32_bits(")) == (1, 2)


def test_columns_count_characters(pool):
    source = kernel("é = 'ü'; o_ref[...] = jnp.sort(x_ref[...])")
    [finding] = fixtures.mend(source.encode(), ".", pool, CALL).outcome.findings
    assert finding.source_line[finding.place.column - 1 :].startswith("jnp.sort")
