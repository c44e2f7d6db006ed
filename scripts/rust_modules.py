"""Parses the module tree of a Rust crate: what each module defines, imports and refers to.

This is a tokenizer with a few patterns, not a compiler. It expands no macro and infers no type.
Items under `#[cfg(test)]` are omitted.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

TOKEN_PATTERN = re.compile(
    r"""(?P<ignored>\s+|//[^\n]*)
      | (?P<block_comment>/\*)
      | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes)
      | [bc]?"(?:\\.|[^"\\])*"
      | b?'(?:\\.[^']*|[^'\\])'
      | '\w+ | (?:r\#)?\w+ | :: | -> | \.\. | .""",
    re.VERBOSE | re.DOTALL,
)
COMMENT_DELIMITER = re.compile(r"/\*|\*/")
TEST_ONLY_ATTRIBUTE = re.compile(r"cfg\((test|all\((\w+(=\"[^\"]*\")?,)*test(,.*)?\))\)")
DEFINITION_KEYWORDS = {"const", "enum", "fn", "static", "struct", "trait", "type", "union"}
ITEM_KEYWORDS = DEFINITION_KEYWORDS | {"async", "extern", "impl", "mod", "pub", "unsafe", "use"}

Segments = tuple[str, ...]


class ParseError(Exception):
    """A source file is missing or is not valid Rust."""


@dataclass
class Token:
    """A token, or a delimited group, whose `text` is then the opening delimiter."""

    text: str
    line: int
    children: list["Token"] = field(default_factory=list)

    def is_identifier(self) -> bool:
        return self.text.removeprefix("r#").isidentifier()


@dataclass(frozen=True)
class Reference:
    """A path in the source. `Self::f` and `self.f()` are stored as `Type::f`."""

    segments: Segments
    line: int


@dataclass(eq=False)
class Module:
    name: str
    file: Path
    parent: "Module | None" = None
    children: dict[str, "Module"] = field(default_factory=dict)
    definitions: set[str] = field(default_factory=set)
    macros: set[str] = field(default_factory=set)
    # Whether a macro is invoked in item position, where it may define any name.
    has_generated_items: bool = False
    imports: dict[str, Segments] = field(default_factory=dict)
    globs: list[Reference] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    macro_calls: list[Reference] = field(default_factory=list)
    # Calls whose receiver is not `self`.
    method_calls: list[Reference] = field(default_factory=list)
    # The self type and the name of each item of an inherent `impl`.
    inherent_items: list[tuple[Segments, str]] = field(default_factory=list)
    # The name of every method, inherent or of a trait, with repetitions.
    method_names: list[str] = field(default_factory=list)

    def get_ancestry(self) -> list["Module"]:
        """Return the modules from the crate root down to this one."""
        return [*self.parent.get_ancestry(), self] if self.parent else [self]

    def get_qualified_name(self) -> str:
        return "::".join(module.name for module in self.get_ancestry())

    def walk_subtree(self) -> Iterator["Module"]:
        yield self
        for child in self.children.values():
            yield from child.walk_subtree()


def find_comment_end(source: str, start: int) -> int:
    depth = 0
    for delimiter in COMMENT_DELIMITER.finditer(source, start):
        depth += 1 if delimiter[0] == "/*" else -1
        if depth == 0:
            return delimiter.end()
    return len(source)


def tokenize_file(file: Path) -> list[Token]:
    try:
        source = file.read_text(encoding="utf-8")
    except OSError as error:
        raise ParseError(f"cannot read {file}: {error.strerror}") from error
    open_groups: list[list[Token]] = [[]]
    offset, line = 0, 1
    while match := TOKEN_PATTERN.match(source, offset):
        end = match.end()
        if match["block_comment"]:
            end = find_comment_end(source, offset)
        elif match[0] in (")", "]", "}"):
            open_groups.pop()
            if not open_groups:
                raise ParseError(f"{file}:{line}: unmatched `{match[0]}`")
        elif not match["ignored"]:
            token = Token(match[0], line)
            open_groups[-1].append(token)
            if token.text in ("(", "[", "{"):
                open_groups.append(token.children)
        line += source.count("\n", offset, end)
        offset = end
    if len(open_groups) > 1:
        raise ParseError(f"{file}: unclosed delimiter")
    return open_groups[0]


def get_text(tokens: list[Token], index: int) -> str:
    return tokens[index].text if 0 <= index < len(tokens) else ""


def find_token(tokens: list[Token], start: int, *texts: str) -> int:
    """Return the index of the first of `texts` from `start` on, or `len(tokens)`."""
    indices = range(start, len(tokens))
    return next((index for index in indices if tokens[index].text in texts), len(tokens))


def render_tokens(tokens: list[Token]) -> str:
    return "".join(
        f"({render_tokens(token.children)})" if token.text == "(" else token.text
        for token in tokens
    )


def read_path(tokens: list[Token], start: int) -> tuple[Segments, int]:
    """Return the path that begins at `start`, and the index after it."""
    end = start + 1
    while get_text(tokens, end) == "::" and get_text(tokens, end + 1).isidentifier():
        end += 2
    return tuple(token.text for token in tokens[start:end:2]), end


def parse_impl_header(header: list[Token]) -> tuple[Segments, bool]:
    """Return the self type of the tokens between `impl` and `{`, and whether it is inherent."""
    depth = 0
    outside_generics = []
    for token in header[: find_token(header, 0, "where")]:
        depth += token.text == "<"
        if depth == 0 and token.is_identifier():
            outside_generics.append(token.text)
        depth -= token.text == ">"
    if "for" in outside_generics:
        return tuple(outside_generics[outside_generics.index("for") + 1 :]), False
    return tuple(outside_generics), True


def find_defined_names(tokens: list[Token], keywords: set[str]) -> list[str]:
    return [
        token.text
        for index, token in enumerate(tokens)
        if token.is_identifier()
        and token.text not in ITEM_KEYWORDS
        and get_text(tokens, index - 1) in keywords
        and get_text(tokens, index - 2) != "*"
    ]


def remove_test_items(tokens: list[Token]) -> list[Token]:
    kept = []
    index = 0
    while index < len(tokens):
        token = tokens[index]
        if token.text == "#":
            is_inner = get_text(tokens, index + 1) == "!"
            item = index + 2 + is_inner
            attribute = render_tokens(tokens[item - 1].children) if item <= len(tokens) else ""
            if TEST_ONLY_ATTRIBUTE.fullmatch(attribute):
                if is_inner:
                    return []
                while get_text(tokens, item) == "#":
                    item += 2
                if get_text(tokens, item) in ITEM_KEYWORDS:
                    index = find_token(tokens, item, ";", "{") + 1
                    continue
        kept.append(Token(token.text, token.line, remove_test_items(token.children)))
        index += 1
    return kept


def parse_use_tree(module: Module, tokens: list[Token], prefix: Segments = ()) -> None:
    """Record the comma-separated use trees in `tokens`."""
    start = 0
    while start < len(tokens):
        end = find_token(tokens, start, ",")
        tree = tokens[start:end]
        start = end + 1
        if not tree or tree[0].text == "::":
            continue
        path = tree[: find_token(tree, 0, "as")]
        segments = prefix + tuple(token.text for token in path if token.is_identifier())
        last = tree[-1]
        if last.text == "{":
            parse_use_tree(module, last.children, segments)
        elif last.text == "*":
            module.globs.append(Reference(segments, last.line))
        elif segments:
            if len(segments) > 1 and segments[-1] == "self":
                segments = segments[:-1]
            module.imports[segments[-1] if last.text == "self" else last.text] = segments
            module.references.append(Reference(segments, last.line))


def record_path(module: Module, tokens: list[Token], start: int, self_type: Segments) -> int:
    """Record the path or method call at `start`, and return the index after it."""
    segments, end = read_path(tokens, start)
    line = tokens[start].line
    previous, following = get_text(tokens, start - 1), get_text(tokens, end)
    is_call = following in ("(", "::")
    if previous == ".":
        if is_call and self_type and get_text(tokens, start - 2) == "self":
            module.references.append(Reference(self_type + segments, line))
        elif is_call:
            module.method_calls.append(Reference(segments, line))
    elif previous in DEFINITION_KEYWORDS - {"const"} or previous == "::":
        pass
    elif len(segments) == 1 and following == "!" and get_text(tokens, end + 1) != "=":
        module.macro_calls.append(Reference(segments, line))
    elif segments[0] == "Self":
        module.references.append(Reference(self_type + segments[1:], line))
    elif len(segments) > 1 or is_call or segments[0][0].isupper():
        module.references.append(Reference(segments, line))
    return end


def collect_references(module: Module, tokens: list[Token], self_type: Segments = ()) -> None:
    index = 0
    while index < len(tokens):
        token = tokens[index]
        if token.text == "use" and get_text(tokens, index + 1) != "<":
            end = find_token(tokens, index, ";")
            parse_use_tree(module, tokens[index + 1 : end])
            index = end
        elif token.text == "pub" and get_text(tokens, index + 1) == "(":
            is_restriction = get_text(tokens[index + 1].children, 0) == "in"
            index += 2 if is_restriction else 1
        elif token.text == "impl" and get_text(tokens, index - 1) in ("", ";", "{", "[", "unsafe"):
            end = find_token(tokens, index, "{")
            header = tokens[index + 1 : end]
            body = tokens[end].children if end < len(tokens) else []
            impl_type, is_inherent = parse_impl_header(header)
            module.method_names += find_defined_names(body, {"fn"})
            if is_inherent:
                names = find_defined_names(body, {"fn", "const"})
                module.inherent_items += [(impl_type, name) for name in names]
            collect_references(module, header)
            collect_references(module, body, impl_type)
            index = end + 1
        elif token.is_identifier():
            index = record_path(module, tokens, index, self_type)
        else:
            collect_references(module, token.children, self_type)
            index += 1


def find_path_attribute(tokens: list[Token], mod_index: int) -> str | None:
    for token in reversed(tokens[:mod_index]):
        if token.text in (";", "{"):
            break
        if token.text == "[" and get_text(token.children, 0) == "path":
            return token.children[-1].text.strip('"')
    return None


def parse_child_module(parent: Module, tokens: list[Token], index: int, directory: Path) -> None:
    """Parse the module that `mod` at `index` declares. `directory` holds `parent`'s children."""
    name, body = tokens[index + 1].text.removeprefix("r#"), tokens[index + 2]
    child_directory = directory / name
    if body.text == "{":
        file = parent.file
    elif explicit_path := find_path_attribute(tokens, index):
        file = parent.file.parent / explicit_path
        child_directory = file.parent
    elif not (file := directory / f"{name}.rs").exists():
        file = child_directory / "mod.rs"
    child = parent.children[name] = Module(name, file, parent)
    child_tokens = body.children if body.text == "{" else remove_test_items(tokenize_file(file))
    parse_module(child, child_tokens, child_directory)


def parse_module(module: Module, tokens: list[Token], directory: Path) -> None:
    own_tokens = []
    index = 0
    while index < len(tokens):
        text = tokens[index].text
        if text == "mod" and get_text(tokens, index + 2) in (";", "{"):
            parse_child_module(module, tokens, index, directory)
            own_tokens.append(Token(";", tokens[index].line))
            index += 3
            continue
        if text == "macro_rules":
            module.macros.add(get_text(tokens, index + 2))
        elif text == "!" and get_text(tokens, index - 1) not in ("#", "macro_rules"):
            module.has_generated_items = True
        own_tokens.append(tokens[index])
        index += 1
    module.definitions = {*find_defined_names(own_tokens, DEFINITION_KEYWORDS), *module.macros}
    collect_references(module, own_tokens)


def parse_crate(root_file: Path) -> Module:
    root = Module("crate", root_file)
    parse_module(root, remove_test_items(tokenize_file(root_file)), root_file.parent)
    return root
