"""One view of an operation, however it is spelled: as a call, a method or an operator."""

import ast
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from . import facts, names
from .change import CannotEdit, Change
from .module import Module

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.MatMult: "matmul",
    ast.USub: "neg",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
# Array methods that are `jnp.name(array, ...)`.
_METHODS = {"all", "any", "argmax", "argmin", "clip", "cumprod", "cumsum", "dot", "max", "mean"}
_METHODS |= {"min", "prod", "repeat", "round", "squeeze", "std", "sum", "swapaxes", "take", "var"}


class Operation(NamedTuple):
    module: Module
    node: ast.AST
    function: str  # Such as "jax.numpy.dot" or "operator.add". Empty if the source does not say.
    callee: str  # A template for the function.
    args: tuple[ast.expr, ...]
    keywords: Mapping[str, ast.expr]
    receiver: ast.expr | None = None  # The array whose method is called. It is also `args[0]`.

    @property
    def name(self) -> str:
        return self.function.rpartition(".")[2]

    @property
    def has_stars(self) -> bool:
        return isinstance(self.node, ast.Call) and facts.has_stars(self.node)

    def argument(self, position: int | None, *keywords: str) -> ast.expr | None:
        if position is not None and position < len(self.args):
            return self.args[position]
        return next((self.keywords[name] for name in keywords if name in self.keywords), None)

    def call(
        self,
        callee: str | None = None,
        *,
        first: Sequence[str] = (),
        wrap: Mapping[ast.expr, str] = {},
        drop: Collection[ast.expr | None] = (),
        add: Mapping[str, str] = {},
        rename: Mapping[str, str] = {},
    ) -> str:
        """A template for this operation as a call, with its layout and comments kept.

        `first` goes before the arguments and `wrap` replaces some; `add` and `rename` are keywords.
        """
        from .calls import edit_call

        def text(node: ast.expr) -> str:
            return wrap.get(node) or self.module.quote(node)

        if not isinstance(self.node, ast.Call):
            keywords = (f"{name}={value}" for name, value in add.items())
            parts = [*first, *(text(arg) for arg in self.args if arg not in drop), *keywords]
            return f"{callee or self.callee}({', '.join(parts)})"
        if self.receiver is not None:
            first = [*first, text(self.receiver)]
        return edit_call(
            self.module, self.node, callee or self.callee, first, text, drop, add, rename
        )

    def respelled(self, wrap: Mapping[ast.expr, str]) -> str:
        """A template for this operation as it is spelled, with some operands replaced."""
        if isinstance(self.node, ast.Call):
            if self.receiver is None:
                return self.call(wrap=wrap)
            assert isinstance(self.node.func, ast.Attribute)
            receiver = wrap.get(self.receiver) or self.module.quote(self.receiver)
            method = f"{receiver}.{self.node.func.attr}"
            return self._replace(receiver=None).call(method, wrap=wrap)
        operands = [ast.Name(wrap.get(arg) or self.module.quote(arg)) for arg in self.args]
        match self.node:
            case ast.BinOp(op=op) | ast.AugAssign(op=op):
                return ast.unparse(ast.BinOp(operands[0], op, operands[1]))
            case ast.UnaryOp(op=sign):
                return ast.unparse(ast.UnaryOp(sign, operands[0]))
            case ast.Compare(ops=ops):
                return ast.unparse(ast.Compare(operands[0], ops, [operands[1]]))
        raise CannotEdit("it is no operation")

    def replaced_by(self, template: str, before: str | None = None) -> Change:
        if not isinstance(self.node, ast.AugAssign):
            return Change(self.module, self.node, template, before)
        assignment = f"{self.module.quote(self.node.target)} = {template}"
        return Change(self.module, self.node, assignment, before or self.respelled({}), template)


def operation_at(module: Module, node: ast.AST) -> Operation | None:
    def operator(kind: ast.AST, *operands: ast.expr) -> Operation | None:
        if type(kind) not in _OPERATORS:
            return None
        function = f"operator.{_OPERATORS[type(kind)]}"
        if isinstance(kind, ast.MatMult):
            return Operation(module, node, "jax.numpy.matmul", "jnp.matmul", operands, {})
        return Operation(module, node, function, function, operands, {})

    match node:
        case ast.BinOp(left, op, right) | ast.AugAssign(left, op, right):
            return operator(op, left, right)
        case ast.UnaryOp(sign, operand):
            return operator(sign, operand)
        case ast.Compare(left, [comparison], [right]):
            return operator(comparison, left, right)
        case ast.Call(function, args, keyword_nodes):
            keywords = {keyword.arg: keyword.value for keyword in keyword_nodes if keyword.arg}
            name = names.qualified(module, function)
            if name is None and isinstance(function, ast.Attribute) and function.attr in _METHODS:
                method, array = function.attr, function.value
                full, short = f"jax.numpy.{method}", f"jnp.{method}"
                return Operation(module, node, full, short, (array, *args), keywords, array)
            callee = module.quote(function)
            return Operation(module, node, name or "", callee, tuple(args), keywords)
    return None
