"""Runs the module cycle check on small crates."""

from pathlib import Path

import pytest
from check_module_cycles import main

# In most cases `b` depends on `a`, and the text of a.rs decides whether there is a cycle.
BASE_CRATE = {
    "lib.rs": "mod a; mod b; pub use b::B as Exported;",
    "b.rs": "use crate::a::A;\npub struct B;\npub fn run() {}\nmacro_rules! emit { () => {} }",
}
SPLIT_IMPL = "use crate::a::A;\nimpl<T: Fn() -> u8> A<T> { pub fn flush_queue(&self) {} }"


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def check_crate(files: dict[str, str]) -> int:
    for name, source in files.items():
        file = Path("src", name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source)
    return main(["."])


@pytest.mark.parametrize(
    "source",
    [
        "use crate::b::B;",
        "use super::b::B;",
        "use crate::{b::{self, B as Renamed}};",
        "use crate::b::*;",
        "use crate::Exported;",
        "use crate::*; fn f(_: Exported) {}",
        "use crate::b as other; fn f() { other::run() }",
        "fn f() { let _ = '\"'; crate::b::run(); }",
        "fn f<'a>(_: &'a self::super::b::B) {}",
        "fn f() { emit!() }",
        "macro_rules! call { () => { $crate::b::run() } }",
        "impl crate::b::B {}",
        "impl Clone for crate::b::B {}",
        "mod inner { use super::super::b::B; }",
        "#[cfg(test)] mod tests {} use crate::b::B;",
        "#[cfg(not(test))] use crate::b::B;",
        "use crate::b::GeneratedByMacro;",
    ],
)
def test_reference_closes_cycle(source: str) -> None:
    assert check_crate({**BASE_CRATE, "a.rs": f"pub struct A; {source}"}) == 1


@pytest.mark.parametrize(
    "source",
    [
        "// use crate::b::B;",
        "/* /* nested */ use crate::b::B; */",
        "/// See [`crate::b::B`].\nfn f() {}",
        'const S: &str = "\\" crate::b::B";',
        'const S: &str = r#"" crate::b::B"#;',
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "#[cfg(test)] #[allow(unused)] mod file_that_is_not_read;",
        "#[cfg(all(unix, test))] use crate::b::B;",
        "use other_crate::b::B;",
        "pub(in crate::a) fn f(b: u8) { b.run() }",
    ],
)
def test_non_reference_is_ignored(source: str) -> None:
    assert check_crate({**BASE_CRATE, "a.rs": f"pub struct A; {source}"}) == 0


def test_output_locates_each_edge(capsys: pytest.CaptureFixture[str]) -> None:
    source = "pub struct A;\n/* two\nlines */\nuse crate::Exported;"
    assert check_crate({**BASE_CRATE, "a.rs": source}) == 1
    assert capsys.readouterr().out.splitlines() == [
        "src/lib.rs: module cycle: crate::a -> crate::b -> crate::a",
        "  src/a.rs:4: uses `crate::Exported` of crate::b",
        "  src/b.rs:1: uses `crate::a::A` of crate::a",
    ]


@pytest.mark.parametrize(("parent_body", "status"), [("", 0), ("fn f() { child::run() }", 1)])
def test_child_may_use_parent_unless_parent_uses_child(parent_body: str, status: int) -> None:
    files = {
        "main.rs": f"mod child; struct Shared; {parent_body}",
        "child.rs": "use super::Shared; pub fn run() {}",
    }
    assert check_crate(files) == status


def test_reexport_of_sibling_is_not_a_dependency_on_parent() -> None:
    files = {
        "lib.rs": "mod run; mod b; pub use run::run; pub use b::*; fn f() { run() }",
        "run.rs": "use crate::B; pub fn run() {}",
        "b.rs": "pub struct B;",
    }
    assert check_crate(files) == 0


def test_cycle_between_nested_subtrees_without_file_cycle() -> None:
    files = {
        "lib.rs": "mod top;",
        "top.rs": "mod a; mod b;",
        "top/a/mod.rs": 'mod high; #[path = "renamed.rs"] pub mod low;',
        "top/a/high.rs": "use crate::top::b::B;",
        "top/a/renamed.rs": "pub struct Low;",
        "top/b.rs": "use super::a::low::Low; pub struct B;",
    }
    assert check_crate(files) == 1


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("", 0),
        ("impl A { fn f(&self) { self.flush_queue() } }", 1),
        ("impl A { fn f(&self) { Self::flush_queue(self) } }", 1),
        ("fn f(value: &A) { value.flush_queue() }", 1),
        ("struct C; impl C { fn flush_queue(&self) {} fn f(&self) { self.flush_queue() } }", 0),
    ],
)
def test_method_call_depends_on_module_of_impl(body: str, status: int) -> None:
    files = {"lib.rs": "mod a; mod b;", "a.rs": f"pub struct A; {body}", "b.rs": SPLIT_IMPL}
    assert check_crate(files) == status


@pytest.mark.parametrize("files", [{}, {"lib.rs": "mod missing;"}, {"lib.rs": "fn f() {"}])
def test_unreadable_crate_is_an_error(files: dict[str, str]) -> None:
    assert check_crate(files) == 2
