#!/usr/bin/env python3
"""Fails if the modules of a Rust crate depend on each other in a cycle.

A module depends on the module that defines each item it names; re-exports are followed. Under
each parent, the parent's own code and the subtree of each child must form an acyclic graph. That
also excludes every cycle between single files.

An `impl` depends on the module of its type, and a caller of its methods depends on the `impl`.
Types are not inferred, so `value.method()` counts only if the name identifies the method.

The exit status is 0 without cycles, 1 with cycles, and 2 if a crate cannot be parsed.
"""

import argparse
import os
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rust_modules import Module, ParseError, Reference, Segments, parse_crate

REPOSITORY = Path(__file__).resolve().parent.parent
CRATE_ROOT_PATTERNS = (
    "build.rs",
    "src/lib.rs",
    "src/main.rs",
    "src/bin/*.rs",
    "src/bin/*/main.rs",
    "tests/*.rs",
    "tests/*/main.rs",
)
# A call by one of these names more likely goes to the standard library than to the crate.
STANDARD_METHOD_PREFIXES = ("as_", "into_", "to_", "iter", "sort", "unwrap", "is_empty")
STANDARD_METHODS = {
    *("clear", "contains", "count", "extend", "find", "finish", "first", "flush", "get"),
    *("get_mut", "insert", "join", "last", "len", "lock", "map", "max", "min", "next", "parse"),
    *("pop", "push", "read", "remove", "replace", "retain", "take", "wait", "write"),
}


@dataclass(frozen=True)
class Definition:
    """The item `name` of `module`, or `module` itself if `name` is None."""

    module: Module
    name: str | None = None


@dataclass(frozen=True)
class Dependency:
    source: Module
    target: Module
    reference: Reference


# For each pair of nodes, the dependencies that make the edge between them.
Graph = dict[Module, dict[Module, list[Dependency]]]


class Resolver:
    """Resolves the paths of one crate to the modules that define their items."""

    def __init__(self, root: Module) -> None:
        self.root = root
        modules = list(root.walk_subtree())
        self.lookups_in_progress: set[tuple[Module, str, bool]] = set()
        self.macro_modules = {name: module for module in modules for name in module.macros}
        self.impl_modules = {
            (self_type, name): module
            for module in modules
            for segments, name in module.inherent_items
            if (self_type := self.resolve_path(module, segments)[0])
        }
        name_counts = Counter(name for module in modules for name in module.method_names)
        self.unique_methods = {
            name: (self_type, module)
            for (self_type, name), module in self.impl_modules.items()
            if module is not self_type.module
            and name_counts[name] == 1
            and name not in STANDARD_METHODS
            and not name.startswith(STANDARD_METHOD_PREFIXES)
        }

    def look_up_name(self, module: Module, name: str, *, is_prefix: bool) -> Definition | None:
        """Resolve `name` in `module`. Before `::`, a module takes precedence over a function."""
        child = Definition(module.children[name]) if name in module.children else None
        if child and is_prefix:
            return child
        if name in module.definitions and not (is_prefix and name in module.imports):
            return Definition(module, name)
        lookup = (module, name, is_prefix)
        if lookup in self.lookups_in_progress:
            return child
        self.lookups_in_progress.add(lookup)
        try:
            if name in module.imports:
                return self.resolve_path(module, module.imports[name], is_prefix=is_prefix)[0]
            return child or self.look_up_in_globs(module, name, is_prefix=is_prefix)
        finally:
            self.lookups_in_progress.remove(lookup)

    def look_up_in_globs(self, module: Module, name: str, *, is_prefix: bool) -> Definition | None:
        for glob in module.globs:
            if glob.segments[:1] == (name,):
                continue
            source, _ = self.resolve_path(module, glob.segments, is_prefix=True)
            if source is None or source.name is not None:
                continue
            if definition := self.look_up_name(source.module, name, is_prefix=is_prefix):
                return definition
        return None

    def resolve_path(
        self, module: Module, segments: Segments, *, is_prefix: bool = False
    ) -> tuple[Definition | None, Segments]:
        """Return the first item on the path and the segments after it; None if it is external."""
        for index, name in enumerate(segments):
            remainder = segments[index + 1 :]
            if name == "crate":
                module = self.root
            elif name == "super":
                module = module.parent or module
            elif name != "self":
                found = self.look_up_name(module, name, is_prefix=is_prefix or bool(remainder))
                if found is None and index > 0 and name not in module.imports:
                    # The path is valid, so the item is an exported macro or a macro defines it.
                    found = Definition(self.macro_modules.get(name, module), name)
                if found is None or found.name is not None:
                    return found, remainder
                module = found.module
        return Definition(module), ()

    def find_dependencies(self, module: Module) -> Iterator[Dependency]:
        named_items = set()
        for reference in module.references:
            item, remainder = self.resolve_path(module, reference.segments)
            if item is None or item.name is None:
                continue
            named_items.add(item)
            yield Dependency(module, item.module, reference)
            if remainder and (impl_module := self.impl_modules.get((item, remainder[0]))):
                yield Dependency(module, impl_module, reference)
        for glob in module.globs:
            item, _ = self.resolve_path(module, glob.segments, is_prefix=True)
            if item and (item.module.definitions or item.module.has_generated_items):
                yield Dependency(module, item.module, Reference((*glob.segments, "*"), glob.line))
        for call in module.macro_calls:
            name = call.segments[0]
            if name in self.macro_modules and name not in module.macros | module.imports.keys():
                yield Dependency(module, self.macro_modules[name], call)
        for call in module.method_calls:
            name = call.segments[0]
            if name in self.unique_methods:
                self_type, impl_module = self.unique_methods[name]
                if "_" in name or self_type in named_items or self_type.module is module:
                    yield Dependency(module, impl_module, call)


def build_graphs(root: Module) -> dict[Module, Graph]:
    """Return a graph for each parent, whose nodes are the parent and its children's subtrees."""
    resolver = Resolver(root)
    graphs: dict[Module, Graph] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for module in root.walk_subtree():
        for dependency in resolver.find_dependencies(module):
            if dependency.target is module:
                continue
            sources, targets = module.get_ancestry(), dependency.target.get_ancestry()
            depth = len(set(sources) & set(targets))
            source, target = sources[: depth + 1][-1], targets[: depth + 1][-1]
            graphs[sources[depth - 1]][source][target].append(dependency)
    return graphs


def find_shortest_path(graph: Graph, start: Module, goal: Module) -> list[Module] | None:
    paths = {start: [start]}
    queue = deque([start])
    while queue:
        node = queue.popleft()
        if node is goal:
            return paths[node]
        for successor in graph.get(node, {}):
            if successor not in paths:
                paths[successor] = [*paths[node], successor]
                queue.append(successor)
    return None


def find_cycles(graph: Graph) -> Iterator[list[tuple[Module, Module]]]:
    """Yield cycles, shortest first, until each edge that lies on a cycle has been in one."""
    cycles = [
        list(zip([source, *path], path, strict=False))
        for source, targets in graph.items()
        for target in targets
        if (path := find_shortest_path(graph, target, source))
    ]
    reported_edges: set[tuple[Module, Module]] = set()
    for cycle in sorted(cycles, key=len):
        if cycle[0] not in reported_edges:
            reported_edges.update(cycle)
            yield cycle


def format_cycle(root_file: Path, graph: Graph, cycle: list[tuple[Module, Module]]) -> str:
    names = [source.get_qualified_name() for source, _ in [*cycle, cycle[0]]]
    lines = [f"{os.path.relpath(root_file)}: module cycle: {' -> '.join(names)}"]
    for source, target in cycle:
        dependency = graph[source][target][0]
        lines.append(
            f"  {os.path.relpath(dependency.source.file)}:{dependency.reference.line}: "
            f"uses `{'::'.join(dependency.reference.segments)}` "
            f"of {dependency.target.get_qualified_name()}"
        )
    return "\n".join(lines)


def check_package(directory: Path) -> list[str]:
    """Return a description of each cycle in the crates of the package in `directory`."""
    root_files = [file for pattern in CRATE_ROOT_PATTERNS for file in directory.glob(pattern)]
    if not root_files:
        raise ParseError(f"{directory} has no crate root, such as src/lib.rs")
    return [
        format_cycle(root_file, graph, cycle)
        for root_file in sorted(root_files)
        for graph in build_graphs(parse_crate(root_file)).values()
        for cycle in find_cycles(graph)
    ]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "directories",
        metavar="CRATE_DIRECTORY",
        nargs="*",
        type=Path,
        default=[*sorted(REPOSITORY.glob("jitter-*/")), REPOSITORY / "tests"],
        help="default: every jitter-* crate, and tests",
    )
    directories = parser.parse_args(arguments).directories
    try:
        cycles = [cycle for directory in directories for cycle in check_package(directory)]
    except ParseError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    for cycle in cycles:
        print(cycle)
    return 1 if cycles else 0


if __name__ == "__main__":
    sys.exit(main())
