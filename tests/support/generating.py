"""Writes kernels by disguising the fixtures, so that every new rule's fault is drawn in too."""

import ast
import contextlib
import functools
import re
import tempfile
import textwrap
from typing import NamedTuple

from hypothesis import strategies as st

from . import command, fixtures, interpreting

_KEPT = "  # kept"
_NOTED = "CALLS = []\n\n\ndef noted(key, value):\n    CALLS.append(key)\n    return value\n\n\n"
_OPERANDS = ["{x}", "noted({n}, {x})", "({x} if CALLS is not None else None)", "(held{n} := {x})"]
_CONTEXTS = ["{}", "({})", "[{}][0]", "(lambda: {})()", "({} if noted(9, True) else None)"]
_NESTINGS = [
    "{flat}",
    "def inner():\n{body}\ninner()\n",
    "@pl.when(jax.numpy.int32(1) > 0)\ndef _():\n{body}\n",
    "def step(_, carry):\n{body}\njax.lax.fori_loop(0, 1, step, None)\n",
]
_ALIASES = [
    {},
    {"jnp": "xp", "pl": "pallas_api", "pltriton": "plgpu_triton"},
    {"jnp": "_np", "pltpu": "tpu_api", "plgpu": "mosaic"},
]
_PRODUCTS = [
    "jnp.dot({}, {}, {})",
    "jnp.matmul({}, {}, {})",
    "{}.dot({}, {})",
    "jax.lax.dot({}, {}, {})",
    "jnp.tensordot({}, {}, 1, {})",
    'jnp.einsum("ik,kj->ij", {}, {}, {})',
    "jax.lax.dot_general({}, {}, (((1,), (0,)), ((), ())), {})",
]
_DTYPES = [{}, {}, {"uint8": "uint16", "int8": "uint8", "int32": "uint32", "float32": "bfloat16"}]
STYLES = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs": lambda text: re.sub(r"(?m)^(    )+", lambda m: "\t" * (len(m[0]) // 4), text).encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: f"# coding: latin-1\n# café\n{text}".encode("latin-1"),
    "form feed": lambda text: text.replace("\nimport numpy", "\n\f\nimport numpy").encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
}


class Kernel(NamedTuple):
    fixture: fixtures.Fixture
    data: bytes
    rows: int
    dtypes: dict

    @property
    def inputs(self):
        return f"[x.astype({self.dtypes}.get(x.dtype.name, x.dtype)) for x in inputs()]"


@functools.cache
def subjects():
    """The fixtures whose result the interpreter gives, so that an edit's can be checked."""

    def runs(fixture):
        names = interpreting.load(fixture.after.read_text())
        return interpreting.result(names, names["inputs"]()) is not None

    return [fixture for fixture in fixtures.applicable("mended") if runs(fixture)]


def _offset(text, line, column):
    return len("".join(text.splitlines(keepends=True)[: line - 1])) + column


def _replaced(text, node, new):
    start, end = _offset(text, node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return text[:start] + new + text[_offset(text, *end) :]


def _changed(fixture):
    """The statements that the fixture's edit changes, but for imports."""
    after = {ast.dump(node) for node in ast.walk(ast.parse(fixture.after.read_text()))}
    nodes = ast.walk(ast.parse(fixture.path.read_text()))
    simple = (n for n in nodes if isinstance(n, ast.Assign | ast.AugAssign | ast.Expr | ast.Return))
    return [node for node in simple if ast.dump(node) not in after]


def _marked(fixture):
    """The fixture, with a comment on each line of code that no edit has a reason to touch."""
    free = {n for node in _changed(fixture) for n in range(node.lineno, node.end_lineno + 1)}
    lines = fixture.path.read_text().split("\n")
    return "\n".join(
        line + _KEPT * (line.startswith("    ") and number not in free)
        for number, line in enumerate(lines, 1)
    )


def _disguised(node, choose):
    """An expression with its operands wrapped, in another spelling or over several lines."""
    operands = [node.left, node.right] if isinstance(node, ast.BinOp) else getattr(node, "args", [])
    parts = [
        choose(_OPERANDS).format(x=ast.unparse(x), n=n)
        if isinstance(x, ast.Subscript)
        else ast.unparse(x)
        for n, x in enumerate(operands)
    ]
    gap = choose([" ", "  # between\n        "])
    if isinstance(node, ast.BinOp):
        blank = ast.unparse(ast.BinOp(ast.Name("{}"), node.op, ast.Name("{}")))
        return f"({blank.format(f'({parts[0]})', f'{gap}({parts[1]})')})"
    if not isinstance(node, ast.Call):
        return ast.unparse(node)
    parts += map(ast.unparse, node.keywords)
    if ast.unparse(node.func) == "jnp.dot" and len(parts) == 3:
        return choose(_PRODUCTS).replace(", {}", f",{gap}{{}}").format(*parts)
    return f"{ast.unparse(node.func)}({f',{gap}'.join(parts)})"


def with_operands(fixture, choose):
    """The fixture, with the expression that its edit changes in disguise."""
    text = _marked(fixture)
    for statement in _changed(fixture)[-1:]:
        new = _disguised(statement.value, choose)
        if not isinstance(statement, ast.Expr):
            new = choose(_CONTEXTS).format(new)
        text = _replaced(text, statement.value, new)
    return text.replace("def kernel(", _NOTED + "def kernel(")


def _nested(text, nesting):
    kernel = next(node for node in ast.parse(text).body if getattr(node, "name", "") == "kernel")
    lines = text.splitlines(keepends=True)
    body = "".join(lines[kernel.lineno : kernel.end_lineno])
    new = textwrap.indent(nesting.format(body=body, flat=textwrap.dedent(body)), "    ")
    text = "".join([*lines[: kernel.lineno], new, *lines[kernel.end_lineno :]])
    wanted = "from jax.experimental import pallas as pl\n"
    return text if wanted in text else text.replace("import jax\n", f"import jax\n{wanted}")


def _shadowing(text, fixture, is_local):
    """With other meanings for the names that the edit would like to use."""
    wanted = {"jnp", "lax", "operator", *re.findall(r"def (_\w+)", fixture.after.read_text())}
    taken = " = ".join(sorted(name for name in wanted if not re.search(rf"\b{name}\b", text)))
    if is_local:
        return re.sub(r"(def kernel\(.*\n)", rf"\1    {taken} = None\n", text)
    return text.replace("CALLS = []", f"{taken} = None\nCALLS = []")


@st.composite
def kernels(draw, fixture=None):
    def choose(options):
        return draw(st.sampled_from(options))

    fixture, rows = fixture or choose(subjects()), choose([32, 64])
    text = with_operands(fixture, choose)
    # The interpreter cannot run `program_id` inside control flow.
    text = _nested(text, choose(_NESTINGS[:2] if "program_id" in text else _NESTINGS))
    for old, new in choose(_ALIASES).items():
        text = re.sub(rf"\b{old}\b", new, text)
    if (is_local := choose([None, False, True])) is not None:
        text = _shadowing(text, fixture, is_local)
    data = STYLES[choose(list(STYLES))](text.replace("ROWS = 32", f"ROWS = {rows}"))
    return Kernel(fixture, data, rows, choose(_DTYPES))


def check(kernel, pool):
    """Assert all that must hold of an edit. Returns whether there was one."""
    options = {"entry": f"run(*{kernel.inputs})", **kernel.fixture.options}
    with tempfile.TemporaryDirectory() as folder:
        first = fixtures.mend(kernel.data, folder, pool, **options)
        if first.data == kernel.data:
            assert first.outcome.exit_status or first.outcome.summary.sound
            return False
        command.git("apply", cwd=folder, input=first.patch.replace(folder.encode()[1:] + b"/", b""))
        assert command.snapshot(folder) == {"kernel.py": first.data}
        assert fixtures.mend(first.data, folder, pool, **options).data == first.data
    _assert_only_the_edit_changed(kernel, first)
    _assert_means_the_same(kernel, first.data)
    return True


def _assert_only_the_edit_changed(kernel, mended):
    old, new = kernel.data, mended.data
    # Other dtypes may bring other faults, on lines that the fixture's own edit leaves alone.
    faults = {f.place.line for f in mended.outcome.findings} if kernel.dtypes else ()
    lines = enumerate(old.splitlines(keepends=True), 1)
    kept = [line for number, line in lines if _KEPT.encode() in line and number not in faults]
    assert [line for line in new.splitlines(keepends=True) if line in kept] == kept
    assert new.count(b"# between") == old.count(b"# between")
    assert (new[:3], new[-1:]) == (old[:3], old[-1:])
    assert new.count(b"\r\n") == new.count(b"\n") * (b"\r\n" in old)


def _assert_means_the_same(kernel, data):
    old, new = None, interpreting.load(data)
    with contextlib.suppress(ImportError):
        old = interpreting.load(kernel.data)
    arrays = eval(kernel.inputs, new)
    want = old and interpreting.result(old, arrays)
    got = interpreting.result(new, arrays)
    assert got is not None
    if want is None or "widen-result" in kernel.fixture.header("Options"):
        # The original has no meaning of its own, so the fixture's reviewed edit stands for it.
        plain = kernel.fixture.after.read_text().replace("ROWS = 32", f"ROWS = {kernel.rows}")
        # Other dtypes may also make a store cast, which the fixture has no need of.
        plain = re.sub(r"(?m)(o_ref\[\.\.\.\] = )(.*[^(\n])$", r"\1(\2).astype(o_ref.dtype)", plain)
        want = interpreting.result(interpreting.load(plain), arrays)
    else:
        assert new["CALLS"] == old["CALLS"]
    assert interpreting.agree(want, got)
