"""Finding kernels and their launches in a project that was not written for us."""

import os
from pathlib import Path

import pallas_fix
import pytest

from .support import fixtures
from .support.command import commit_all, report, tool, write
from .support.kernels import AS_SCRIPT, CALL, HEADER, IOTA, IOTA_MENDED, LOAD, SORT, SOUND, kernel

TEST = """
import jax, jax.numpy as jnp, numpy as np, pytest
from ops.{name} import run

@pytest.mark.skipif(jax.default_backend() != "tpu", reason="needs a TPU")
def test_it():
    assert "v6" in jax.devices("tpu")[0].device_kind
    np.testing.assert_array_equal(run(jnp.zeros((8, 128)))[0], {expected})
"""


def mend(source, pool, entry, **options):
    return fixtures.mend(source.encode(), ".", pool, entry, **options).outcome


def test_a_folder_is_driven_by_its_tests_on_a_cpu_that_poses_as_the_target():
    write(
        {"ops/__init__.py": "", "ops/ramp.py": IOTA, "ops/double.py": SOUND, "ops/idle.py": SOUND}
    )
    write({"tests/test_ramp.py": TEST.format(name="ramp", expected="np.arange(128)")})
    write({"tests/test_double.py": TEST.format(name="double", expected="7")})
    write({"tests/test_other.py": "open('ran', 'w')", "demo.py": SOUND + "open('ran', 'w')"})
    outcome = report("fix", "--target=tpu-v6e")
    assert Path("ops/ramp.py").read_text() == IOTA_MENDED
    assert outcome["summary"] == {
        "found": 4,
        "reached": 2,
        "sound": 1,
        "mended": 1,
        "left": 0,
        "skipped": 0,
    }
    [problem] = outcome["problems"]
    assert problem["message"].startswith("tests/test_double.py::test_it failed: AssertionError")
    assert not Path("ran").exists()


def test_a_test_file_is_not_imported_for_the_jobs_of_other_files():
    counted = "open('imports', 'a').write(__name__ + ' ')\n"
    test = counted + TEST.format(name="double", expected="np.zeros(128)")
    write({"ops/__init__.py": "", "ops/double.py": SOUND})
    write({f"tests/test_{n}.py": test for n in range(4)})
    assert report("check", "--target=tpu-v6e")["summary"]["sound"] == 1
    assert Path("imports").read_text().split().count("test_0") == 2  # To collect, and to run.


def test_configured_drivers_targets_and_excludes():
    settings = """
        [tool.pallas-fix]
        targets = ["tpu-v4", "tpu-7x"]
        run = ["python -m ops.ramp"]
        entries = ["ops.double:run(f32[8,128])"]
        exclude = ["legacy/"]
        ignore = ["float-iota"]
    """
    write({"ops/ramp.py": IOTA + AS_SCRIPT, "ops/double.py": SOUND, "ops/legacy/old.py": LOAD})
    write({"pyproject.toml": settings})
    outcome = report("fix", cwd="ops")
    assert (outcome["targets"], outcome["summary"]["reached"]) == (["tpu-v4", "tpu-7x"], 2)
    assert [(f["rule"], f["status"]) for f in outcome["findings"]] == [("float-iota", "left")]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("[tool.pallas-fix]\ntarget = []", "Did you mean 'targets'"),
        ("[tool.pallas-fix]\ntargets = 'h100'", "must be a list of strings"),
        ("[tool.pallas_fix]", "should be spelled"),
        ("[tool.pallas-fix", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(settings, words):
    write({"pyproject.toml": settings})
    ran = tool("check")
    assert ran.returncode == 2
    assert ran.stderr.startswith("error: pyproject.toml: ")
    assert words in ran.stderr


@pytest.mark.parametrize(
    "entry",
    [
        "jax.jit(run)(float32[8,128])",
        "jax.vmap(jax.vmap(run))(float32[2,2,8,128])",
        "lax.scan(lambda x, _: (run(x), None), float32[8,128], length=2)",
        "jax.shard_map(run, mesh=jax.make_mesh((4,), ('d',), (jax.sharding.AxisType.Auto,)),"
        " in_specs=jax.P('d'), out_specs=jax.P('d'), check_vma=False)(float32[32,128])",
        "kernel(float32[8,128], out=float32[8,128])",
    ],
    ids=["jit", "vmap", "scan", "shard_map", "bare kernel"],
)
def test_launches_are_recorded_through(entry, pool):
    outcome = mend(IOTA.replace("out)", "out, interpret=True)"), pool, entry)
    assert (outcome.exit_status, outcome.summary.mended) == (0, 1)


def test_pl_kernel_is_recorded(pool):
    source = (
        HEADER
        + """
from jax.experimental.pallas import tpu as pltpu

def kernel(x_hbm, o_hbm, held):
    pltpu.sync_copy(x_hbm, held)
    held[...] += lax.broadcasted_iota(jnp.float32, held.shape, 1)
    pltpu.sync_copy(held, o_hbm)

def run(x):
    mesh = (vars(pltpu).get("create_tensorcore_mesh") or pltpu.TensorCoreMesh)(axis_name="core")
    scratch = [pltpu.VMEM(x.shape, x.dtype)]
    return pl.kernel(kernel, jax.typeof(x), mesh=mesh, scratch_types=scratch)(x)
"""
    )
    outcome = mend(source, pool, CALL)
    assert (outcome.exit_status, outcome.summary.mended) == (0, 1), outcome


def test_a_kernel_for_another_platform_is_skipped(pool):
    source = fixtures.named("out-dtype/triton").path.read_text()
    outcome = mend(source, pool, "run(*inputs())", targets=["tpu-v5e"])
    assert (outcome.exit_status, outcome.summary.skipped) == (0, 1)
    assert mend(source, pool, "run(*inputs())").targets == ("tpu-v5e", "h100")


def test_a_launch_that_names_no_backend_is_for_a_gpu_only_if_one_is_named(pool):
    # The TPU takes a block of 24 by 100, and neither GPU backend does.
    header = HEADER + "from jax.experimental.pallas import triton\n"
    source = kernel("o_ref[...] = x_ref[...] * 2", header=header)
    by_default = mend(source, pool, "run(float32[24,100])")
    assert (by_default.targets, by_default.summary.sound) == (("tpu-v5e", "h100"), 1)
    named = mend(source, pool, "run(float32[24,100])", targets=["tpu-v5e", "h100"])
    assert [finding.targets for finding in named.findings] == [("h100",)]


def test_a_fault_of_the_installed_jax_gets_a_note(pool):
    source = fixtures.named("removed-api/atomic").path.read_text()
    outcome = mend(source, pool, "run(int32[128], int32[128])", targets=["h100"])
    noted = [note.split()[0] for note in outcome.notes if "wrong results" in note]
    assert (outcome.exit_status, noted) == (
        0,
        ["kernel.py:14:"] * fixtures.JAX.startswith(("0.10", "0.11")),
    )
    assert not mend(source, pool, "run(float32[128], float32[128])", targets=["h100"]).notes


def test_a_shared_helper_is_edited_once_and_only_inside_the_named_paths():
    helper = f"{HEADER}\n\ndef ramp(x):\n    return lax.broadcasted_iota(jnp.float32, x.shape, 1)\n"
    user = kernel("o_ref[...] = ramp(x_ref)", header=HEADER + "from shared import ramp\n")
    write({"shared.py": helper, "a.py": user, "b.py": user})
    entries = [f"a.py:{CALL}", "b.py:run(float32[16,256])"]
    [outside] = pallas_fix.fix("a.py", "b.py", entries=entries, jobs=1).findings
    assert "outside the named paths" in outside.reason
    assert Path("shared.py").read_text() == helper
    outcome = pallas_fix.fix(entries=entries, jobs=1)
    assert ([file.path for file in outcome.files], outcome.summary.mended) == (["shared.py"], 2)


@pytest.mark.parametrize("in_git", [False, True])
def test_discovery_skips_what_is_not_the_projects_source(in_git, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    write({"k.py": LOAD}, outside)
    skipped = ["ignored/k.py", "env/k.py", "build/k.py", "lib/site-packages/k.py", "src/gen.py"]
    write(dict.fromkeys([*skipped, "src/k.py"], LOAD))
    write({".gitignore": "ignored/\n", "src/.gitignore": "gen.py\n", "env/pyvenv.cfg": ""})
    os.symlink(outside, "linked")
    os.symlink(outside / "k.py", "link.py")
    if in_git:
        commit_all()
    assert [file.path for file in pallas_fix.fix(static=True).files] == ["src/k.py"]
    assert not pallas_fix.fix("link.py", "lib/site-packages/k.py", static=True).files
    assert (outside / "k.py").read_text() == LOAD


def test_ignore_comments(pool):
    def commented(comment):
        return SORT.replace("[...])\n", f"[...])  # pallas-fix: {comment}\n")

    assert mend(commented("ignore[missing-primitive]"), pool, CALL).exit_status == 0
    assert mend(commented("ignore[layout]"), pool, CALL).exit_status == 1
    [problem] = mend(commented("ignore[lay-out]"), pool, CALL).problems
    assert "kernel.py:8: unknown rule 'lay-out'" in problem.message


def test_shards_share_out_the_drivers():
    write({"a.py": SOUND, "b.py": SOUND})
    entries = [f"{name}.py:{CALL}" for name in "ab"]
    shards = [pallas_fix.check(entries=entries, shard=(index, 2)) for index in (1, 2)]
    reached = [[k.place.path for k in shard.kernels if k.status == "sound"] for shard in shards]
    assert reached == [["a.py"], ["b.py"]]


def test_the_cache_holds_nothing_and_changes_no_verdict(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write({"k.py": IOTA})
    first = pallas_fix.check(entries=[f"k.py:{CALL}"])
    entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert [path.read_bytes() for path in entries] == [b""]
    entries[0].write_bytes(b"\x80garbage")
    assert pallas_fix.check(entries=[f"k.py:{CALL}"]) == first


def test_tests_inside_a_package_with_a_gap_get_their_real_names():
    test = (
        TEST.format(name="gap.inner.double", expected="0") + "assert __package__ == 'ops.gap.inner'"
    )
    write({"ops/__init__.py": "", "ops/gap/inner/__init__.py": ""})
    write({"ops/gap/inner/double.py": SOUND, "ops/gap/inner/double_test.py": test})
    outcome = pallas_fix.check(targets=["tpu-v6e"], jobs=1)
    assert (outcome.problems, outcome.summary.sound) == ((), 1)
