"""Edits a call's arguments with libcst, which keeps their layout and comments."""

import ast
from collections.abc import Callable, Collection, Mapping, Sequence

import libcst as cst

from .change import CannotEdit
from .module import Module

_TIGHT = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
_COMMA = cst.Comma(whitespace_after=cst.SimpleWhitespace(" "))
_BLANK = cst.Module(body=[])


def parse(code: str) -> cst.BaseExpression:
    """An expression that may span lines. Its line ends come back as they went in."""
    try:
        config = cst.PartialParserConfig(default_newline="\n")
        wrapped = cst.parse_expression(f"({code})", config)
    except (cst.ParserSyntaxError, RecursionError) as error:
        raise CannotEdit("libcst cannot parse it") from error
    return (
        wrapped.with_changes(lpar=wrapped.lpar[1:], rpar=wrapped.rpar[:-1])
        if not isinstance(wrapped, cst.Tuple) or len(wrapped.lpar) > 1
        else wrapped
    )


def code(node: cst.CSTNode) -> str:
    return _BLANK.code_for_node(node)


def quoted(module: Module, node: ast.AST, parts: Mapping[ast.AST, str]) -> str:
    """A node's source, with some of the nodes in it replaced by text."""
    (position, end), pieces = module.offsets(node), list[str]()
    for part in sorted(parts, key=lambda part: (module.offsets(part)[0], -module.offsets(part)[1])):
        start, stop = module.offsets(part)
        if start >= position and stop <= end:
            pieces += module.text[position:start], parts[part]
            position = stop
    return "".join([*pieces, module.text[position:end]]).replace("\r\n", "\n").replace("\r", "\n")


def edit_call(
    module: Module,
    node: ast.Call,
    callee: str,
    first: Sequence[str],
    text: Callable[[ast.expr], str],
    drop: Collection[ast.expr | None],
    add: Mapping[str, str],
    rename: Mapping[str, str],
) -> str:
    written = sorted([*node.args, *(k.value for k in node.keywords)], key=module.offsets)
    values = [arg.value if isinstance(arg, ast.Starred) else arg for arg in written]
    if any(module.offsets(value)[1] == module.offsets(node)[1] for value in values):
        raise CannotEdit("its argument is a bare generator")
    call = parse(quoted(module, node, {node.func: "f", **{value: text(value) for value in values}}))
    assert isinstance(call, cst.Call)
    call = call.with_changes(args=[_renamed(arg, rename) for arg in call.args])
    if not call.args:
        args = [*map(_positional, first), *(_keyword(*item) for item in add.items())]
        return code(cst.Call(parse(callee), args))
    args = [_positional(new) for new in first]
    for arg, value in zip(call.args, values, strict=True):
        if value not in drop:
            args.append(arg)
        elif args and arg is not call.args[-1] and _breaks(arg) and not _breaks(args[-1]):
            args[-1] = args[-1].with_changes(comma=arg.comma)  # The line still ends here.
    separator = _separator(call)
    args += [_keyword(*item) for item in add.items()]
    last = call.args[-1]
    for index, arg in enumerate(args[:-1]):
        if arg is last or arg.comma is cst.MaybeSentinel.DEFAULT:
            comma = _COMMA if index < len(first) and len(call.args) < 2 else _kept(arg, separator)
            args[index] = arg.with_changes(
                comma=comma, whitespace_after_arg=cst.SimpleWhitespace("")
            )
    if args and args[-1] is not last:
        args[-1] = _ended_like(args[-1], last, last_is_kept=values[-1] not in drop)
    return code(call.with_changes(func=parse(callee), args=args))


def _renamed(arg: cst.Arg, rename: Mapping[str, str]) -> cst.Arg:
    new = arg.keyword and rename.get(arg.keyword.value)
    return arg.with_changes(keyword=cst.Name(new)) if new else arg


def _positional(value: str) -> cst.Arg:
    return cst.Arg(parse(value))


def _keyword(name: str, value: str) -> cst.Arg:
    return cst.Arg(parse(value), cst.Name(name), _TIGHT)


def _after(arg: cst.Arg) -> cst.BaseParenthesizableWhitespace:
    return (
        arg.comma.whitespace_after if isinstance(arg.comma, cst.Comma) else arg.whitespace_after_arg
    )


def _breaks(arg: cst.Arg) -> bool:
    return isinstance(_after(arg), cst.ParenthesizedWhitespace)


def _with_comment_of(
    space: cst.BaseParenthesizableWhitespace, source: cst.BaseParenthesizableWhitespace | None
) -> cst.BaseParenthesizableWhitespace:
    """A line break with the comment of another one, or with none."""
    if not isinstance(space, cst.ParenthesizedWhitespace):
        return space
    if isinstance(source, cst.ParenthesizedWhitespace):
        return space.with_changes(first_line=source.first_line, empty_lines=source.empty_lines)
    return space.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=())


def _separator(call: cst.Call) -> cst.Comma:
    """What stands between arguments: a line break if each has its own line, else a space."""
    gaps = [call.whitespace_before_args, *map(_after, call.args[:-1])]
    if all(isinstance(gap, cst.ParenthesizedWhitespace) for gap in gaps) and len(gaps) > 1:
        return cst.Comma(whitespace_after=_with_comment_of(gaps[0], None))
    return _COMMA


def _kept(arg: cst.Arg, separator: cst.Comma) -> cst.Comma:
    return separator.with_changes(
        whitespace_after=_with_comment_of(separator.whitespace_after, _after(arg))
    )


def _ended_like(arg: cst.Arg, last: cst.Arg, last_is_kept: bool) -> cst.Arg:
    """The new last argument, closed as the old one was."""
    own = _after(arg)
    has_comment = isinstance(own, cst.ParenthesizedWhitespace) and own.first_line.comment
    space = _with_comment_of(_after(last), own) if has_comment or last_is_kept else _after(last)
    if isinstance(last.comma, cst.Comma):
        return arg.with_changes(comma=cst.Comma(whitespace_after=space))
    return arg.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_arg=space)
