"""A Griffe extension that shows the API reference the names which isobit makes at run time.

The reference is read from the source, so that the site builds without compiling anything.
"""

# mypy: allow-subclassing-any, disable-error-code="import-not-found"
import ast
import copy
import re
from pathlib import Path
from typing import Any

import griffe

OPERATIONS = Path(__file__).parents[1] / "src" / "graph" / "ops.h"
ORDINARY = griffe.ParameterKind.positional_or_keyword
# Each returns its inner `function`, with the name and the docstring that it is given.
FACTORIES = {"unary_map", "reduction", "_unary", "_binary"}


def function(name: str, parameters: Any, returns: Any, doc: str) -> Any:
    made = griffe.Function(name, parameters=griffe.Parameters(*parameters), returns=returns)
    made.docstring = griffe.Docstring(doc, parent=made)
    return made


def from_factory(package: Any, name: str, call: Any) -> Any:
    """For `name = factory("first name", ..., "docstring")`."""
    factory = package[call.function.canonical_path.removeprefix("isobit.")]
    nodes = ast.walk(ast.parse(factory.source))
    (inner,) = (it for it in nodes if getattr(it, "name", "") == "function")
    model = griffe.visit("inner", factory.filepath, ast.unparse(inner))["function"]
    node: Any = ast.parse(str(call), mode="eval").body
    first, doc = (str(it.value) for it in node.args if isinstance(it, ast.Constant))
    if name != first:
        doc = f"Another name for `{first}`."
    elif any(it.arg == "is_complex" for it in node.keywords):
        doc += " It takes complex numbers too."
    return function(name, model.parameters, model.returns, doc)


def add_assigned_functions(package: Any, module: Any) -> None:
    for name, member in list(module.members.items()):
        if name.startswith("_") or member.is_alias or not member.is_attribute:
            continue
        value = member.value
        if isinstance(value, griffe.ExprCall) and str(value.function) in FACTORIES:
            module.set_member(name, from_factory(package, name, value))
        elif isinstance(value, griffe.ExprName) and value.name in module.functions:
            first, doc = module[value.name], f"Another name for `{value.name}`."
            parameters = map(copy.copy, first.parameters)
            module.set_member(name, function(name, parameters, first.returns, doc))


def add_graph_operations(graph: Any) -> None:
    """Those that take only operands, which the package reads from the library's table."""
    table = OPERATIONS.read_text()
    rows = re.findall(r'X\(\w+, "(\w+)", (\d), OP_ONLY_OPERANDS', table)
    rows += [(name, "1") for name in re.findall(r'MAP_OP\(X, \w+, "(\w+)"', table)]
    for name, arity in rows:
        if name not in graph.members:
            operands = {"x": "Value"} if arity == "1" else {"a": "Operand", "b": "Operand"}
            parameters = [
                griffe.Parameter(a, annotation=b, kind=ORDINARY) for a, b in operands.items()
            ]
            doc = f"Records the operation `{name}` in its operands' graph."
            graph.set_member(name, function(name, parameters, "Value", doc))
            graph.exports.append(name)


def list_attributes(cls: Any) -> None:
    """Ends a class's docstring with the names of those that have none of their own."""
    names = [name for name, it in cls.all_members.items() if it.is_attribute]
    for base in (cls, *cls.mro()):  # Griffe misses those that are assigned as a tuple
        for node in ast.walk(ast.parse(base.source)):
            stores = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            names += re.findall(r"^self\.(\w+)$", ast.unparse(node)) if stores else []
    described = {name for name, it in cls.all_members.items() if it.docstring}
    listed = [f"`{it}`" for it in dict.fromkeys(names) if it[0] != "_" and it not in described]
    if listed and cls.docstring:
        cls.docstring.value += f"\n\nAttributes: {', '.join(listed)}."


def add_constructor(named_tuple: Any) -> None:
    fields = [
        griffe.Parameter(it.name, annotation=it.annotation, default=it.value, kind=ORDINARY)
        for it in named_tuple.attributes.values()
        if "property" not in it.labels
    ]
    parameters = griffe.Parameters(griffe.Parameter("self", kind=ORDINARY), *fields)
    named_tuple.set_member("__init__", griffe.Function("__init__", parameters=parameters))


def improve_pages(module: Any) -> None:
    if module.docstring:
        text = module.docstring.value
        module.docstring.value = re.sub(r"docs/([\w-]+\.md)", r"[\g<0>](../\1)", text)
    for member in module.members.values():
        if not member.is_alias and member.is_module:
            improve_pages(member)
        elif not member.is_alias and member.is_class:
            list_attributes(member)
            if "NamedTuple" in map(str, member.bases):
                add_constructor(member)


class RunTimeNames(griffe.Extension):
    def on_package(self, *, pkg: Any, **_: Any) -> None:
        if pkg.name != "isobit":
            return
        for module in (pkg["_maps"], pkg["rounded"]):
            add_assigned_functions(pkg, module)
        for name in pkg["_maps"].exports:
            pkg.set_member(name, griffe.Alias(name, pkg["_maps"][name]))
            pkg[name].public = True
        add_graph_operations(pkg["graph"])
        for name in ast.literal_eval(str(pkg["topology._TRANSFORMERS"].value)):
            pkg["topology"].exports.append(name)
        improve_pages(pkg)
        error = griffe.Class("LinAlgError")
        error.docstring = griffe.Docstring("NumPy's own `numpy.linalg.LinAlgError`.", parent=error)
        del pkg["linalg"].members["LinAlgError"]
        pkg["linalg"].set_member("LinAlgError", error)
