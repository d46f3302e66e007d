"""Resolves names by Python's scoping rules, so that nothing is matched by its spelling."""

import ast
from collections.abc import Iterator

from .module import Module

PALLAS = "jax.experimental.pallas"
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def bindings(module: Module, scope: ast.AST) -> dict[str, list[ast.AST]]:
    """What binds each name in a scope: an alias, an argument, a definition, or a stored name."""
    if scope not in module.scopes:
        found: dict[str, list[ast.AST]] = {}
        for name, node in _bound(scope, ":=" in module.text):
            found.setdefault(name, []).append(node)
        # A `global` or `nonlocal` statement further in may bind the name again.
        for node in module.declarations:
            for name in node.names:
                if name in found and (scope is module.tree or scope in module.ancestors(node)):
                    found[name].append(node)
        module.scopes[scope] = found
    return module.scopes[scope]


def _bound(scope: ast.AST, has_walrus: bool) -> Iterator[tuple[str, ast.AST]]:
    pending: list[ast.AST]
    if isinstance(scope, _COMPREHENSIONS):
        pending = [generator.target for generator in scope.generators]
    else:
        body = scope.body  # type: ignore[attr-defined]
        pending = list(body) if isinstance(body, list) else [body]
    if isinstance(scope, Function):
        yield from ((arg.arg, arg) for arg in parameters(scope))
    pending.reverse()
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0], node
        elif isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                yield node.id, node
        elif not isinstance(node, ast.Lambda | ast.comprehension):
            if isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
                yield node.name, node
            is_target = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            if has_walrus or is_target or not isinstance(node, ast.expr):
                pending += reversed(list(ast.iter_child_nodes(node)))


def parameters(function: Function) -> list[ast.arg]:
    a = function.args
    return [x for x in (*a.posonlyargs, *a.args, a.vararg, *a.kwonlyargs, a.kwarg) if x]


def scopes(module: Module, node: ast.AST) -> list[ast.AST]:
    """The scopes in which a name at `node` is looked up, innermost first."""
    found: list[ast.AST] = []
    child = node
    for parent in module.ancestors(node):
        body = getattr(parent, "body", None)
        inside = child is body or (isinstance(body, list) and child in body)
        is_class = isinstance(parent, ast.ClassDef) and not found
        if isinstance(parent, _COMPREHENSIONS | ast.Module) or (
            inside and (is_class or isinstance(parent, Function))
        ):
            found.append(parent)
        child = parent
    return found


def lookup(module: Module, name: str, at: ast.AST) -> tuple[ast.AST | None, list[ast.AST]]:
    """The scope that a name belongs to at a node, and what binds it there."""
    for scope in scopes(module, at):
        if bound := bindings(module, scope).get(name):
            return scope, bound
    return None, []


def value_of(module: Module, node: ast.AST) -> ast.expr | None:
    """What a name stands for, if one plain assignment is all that binds it."""
    if isinstance(node, ast.Name):
        _, bound = lookup(module, node.id, node)
        if len(bound) == 1:
            return assigned(module, bound[0])
    return None


def assigned(module: Module, target: ast.AST) -> ast.expr | None:
    match statement := module.parent(target):
        case ast.Assign(targets=[only]) | ast.AnnAssign(target=only) if only is target:
            return statement.value
        case ast.Tuple(elts=targets):
            values = assigned(module, statement)
            if isinstance(values, ast.Tuple) and len(values.elts) == len(targets):
                if not any(isinstance(x, ast.Starred) for x in (*targets, *values.elts)):
                    return values.elts[targets.index(target)]  # type: ignore[arg-type]
    return None


def followed(module: Module, node: ast.expr) -> ast.expr:
    """The expression behind a chain of names."""
    for _ in range(8):
        node = value_of(module, node) or node
    return node


def uses(module: Module, binding: ast.AST, name: str) -> list[ast.Name]:
    """Every place that reads what `binding` binds."""
    return [
        node
        for node in module.naming(name)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        if binding in lookup(module, name, node)[1]
    ]


def imported(module: Module, alias: ast.alias) -> str:
    """The dotted name that an import binds. A relative one starts with a dot."""
    statement = module.parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return canonical(
            "." * statement.level + ".".join(filter(None, (statement.module, alias.name)))
        )
    return canonical(alias.name) if alias.asname else alias.name.partition(".")[0]


def canonical(name: str) -> str:
    return PALLAS + name[10:] if f"{name}.".startswith("jax.pallas.") else name


def qualified(module: Module, node: ast.AST, depth: int = 0) -> str | None:
    """The imported thing that an expression names, such as `jax.numpy.dot`."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if not isinstance(node, ast.Name) or depth > 4:
        return None
    meanings = set()
    for binding in lookup(module, node.id, node)[1]:
        if isinstance(binding, ast.alias):
            meanings.add(imported(module, binding))
        else:
            value = assigned(module, binding) if isinstance(binding, ast.Name) else None
            # `except ImportError: name = None` does not change what the name means.
            if not (isinstance(value, ast.Constant) and value.value is None):
                meanings.add((value and qualified(module, value, depth + 1)) or "")
    if len(meanings) != 1 or meanings == {""}:
        return None
    return canonical(".".join([*meanings, *attributes]))


def imports(module: Module, dotted: str) -> bool:
    """Whether the file imports a module, or anything from it."""
    for node in module.naming(dotted.rpartition(".")[2]):
        for alias in node.names if isinstance(node, ast.ImportFrom) else [node]:
            if isinstance(alias, ast.alias):
                spelled = imported(module, alias), canonical(alias.name)
                if any(f"{name}.".startswith(f"{dotted}.") for name in spelled):
                    return True
    return False
