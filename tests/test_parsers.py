"""Whatever is typed gives a result or a clear error."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pallas_fix import PallasFixError
from pallas_fix.commands.explain import recognise
from pallas_fix.engine import config, drivers
from pallas_fix.rules import all_rules
from pallas_fix.source import ignores


def typed(*words):
    return st.lists(st.sampled_from(words) | st.text(max_size=3), max_size=12).map("".join)


@contextlib.contextmanager
def clear_errors():
    try:
        yield
    except PallasFixError as error:
        assert len(str(error)) > 10


@given(typed("pkg.k", "k.py", ":", "run(", ")", "uint8[", "]", "1,", "*", "\0", "'", "\udc80"))
def test_entries(text):
    with clear_errors():
        assert drivers.entry(text).kind == "entry"


@given(typed("python ", "-m ", "pytest ", "-u ", "'", '"', "k.py", "\\", "\0"))
def test_commands(text):
    with clear_errors():
        assert drivers.command(text).kind in ("script", "module", "pytest")


@given(typed("Unsigned integer dtype ", "uint8 ", "out_dtype", "\x1b[31m", "E  ", "\n", "(", "-"))
def test_pasted_errors(text):
    with clear_errors():
        assert recognise(text)


@given(typed("ignore", "[", "]", ",", " ", "unsigned-dot", "layout", "#"))
def test_ignore_comments(text):
    with clear_errors():
        assert ignores.parse(text, all_rules()) <= set(all_rules())


_KEYS = st.sampled_from(
    ["targets", "run", "strategies", "jobs", "timeout", "min-jax", "verify", "x"]
)
_VALUES = typed("[", "]", '"tpu-v5e"', '"0.8"', "{", "}", "a=", "-1", "nan", "true", "1e999", ",")


@given(st.lists(st.tuples(_KEYS, _VALUES), max_size=3), st.binary(max_size=3))
def test_configuration(pairs, noise):
    text = "[tool.pallas-fix]\n" + "".join(f"{key} = {value}\n" for key, value in pairs)
    with clear_errors():
        assert isinstance(config.parse(text.encode(errors="replace") + noise), dict)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_configuration_as_people_save_it(encoding, newline):
    text = '# café\n[tool.pallas-fix]\n\ttargets = ["h100"]'.replace("\n", newline)
    assert config.parse(text.encode(encoding)) == {"targets": ["h100"]}
