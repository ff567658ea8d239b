//! Input that is huge, deep or not text. It is made here, since it would not fit in a case.

use std::fs;

/// The messages and status that a source gives. `files` are beside it.
fn messages(source: impl AsRef<[u8]>, files: &[(&str, &[u8])]) -> String {
    let folder = tempfile::tempdir().expect("a scratch folder");
    for (name, bytes) in files.iter().chain([&("t.cuf", source.as_ref())]) {
        fs::write(folder.path().join(name), bytes).expect("room to write");
    }
    super::run(folder.path(), "--emit=ir -cpp t.cuf", false)
}

fn lines(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (1..=count).map(|number| line(number, number - 1) + "\n").collect()
}

fn kernel(text: &str) -> String {
    format!("attributes(global) subroutine k(a)\nreal :: a(4)\n{text}\nend subroutine\n")
}

#[track_caller]
fn assert_refused(source: impl AsRef<[u8]>, files: &[(&str, &[u8])], expected: &str) {
    let output = messages(source, files);
    let said: Vec<&str> =
        output.lines().filter(|line| line.starts_with("t.cuf:") || line.starts_with("hint:")).collect();
    assert!(said.join(" ").contains(expected) && output.ends_with("[status 1]\n"), "{output}");
}

#[test]
fn the_parser_has_limits() {
    assert_refused(format!("x = {}1", "(".repeat(100_000)), &[], "nesting more than 250 deep");
    assert_refused("do\n".repeat(100_000), &[], "nesting more than 250 deep");
    assert_refused(format!("x = 1{}", "+1".repeat(100_000)), &[], "more than 20000 operators in one statement");
    assert_refused(b"\xff\xfee\0n\0d\0", &[], "this file is in UTF-16; save it as UTF-8");
}

#[test]
fn the_preprocessor_has_limits() {
    assert_refused(format!("#if {}1", "!".repeat(100_000)), &[], "this condition is nested more than 250 deep");
    let nested = format!("#define F(x) x\nx = {}1{}", "F(".repeat(1000), ")".repeat(1000));
    assert_refused(nested, &[], "macro calls more than 250 deep");
    let doubling = lines(40, |this, last| format!("#define M{this} M{last} M{last}"));
    assert_refused(doubling + "M40", &[], "more than 10000 macro expansions in one line");
    let wide = format!("#define W {}\n{}", "1".repeat(100_000), "W ".repeat(20));
    assert_refused(wide, &[], "macros that give a line more than 1048576 bytes");
    assert_refused("#include \"a.h\"\n".repeat(20_001), &[("a.h", b"")], "more than 20000 included files");
    assert_refused(vec![b' '; (128 << 20) + 1], &[], "more than 128 MiB of source, counting includes and macros");
}

#[test]
fn what_device_code_expands_has_limits() {
    let functions = lines(40, |this, last| format!("f{this}(x) = f{last}(x) + f{last}(x)"));
    for text in [
        format!("f0(x) = x\n{functions}a = f40(1.)"),
        format!("f(x) = x * x\na = {}1.{}", "f(".repeat(40), ")".repeat(40)),
    ] {
        assert_refused(
            kernel(&text),
            &[],
            "statement functions that expand to more than 100000 operations hint: make them device functions",
        );
    }
    let internal = lines(40, |this, last| format!("subroutine s{this}\ncall s{last}\ncall s{last}\nend"));
    let text = kernel(&format!("call s40\ncontains\nsubroutine s0\nend\n{internal}"));
    assert_refused(
        text,
        &[],
        "internal procedures that expand to more than 100000 statements hint: move them to the module, with `attributes(device)`",
    );
    let types = lines(40, |this, last| format!("type t{this}\ntype(t{last}) :: a, b\nend type"));
    let text = kernel(&format!("type t0\nreal :: x = 1\nend type\n{types}type(t40) :: x"));
    assert_refused(text, &[], "a type with more than 100000 components at all levels, as of `x`");
    let extensions = lines(300, |this, last| format!("type, extends(t{last}) :: t{this}\nend type"));
    assert_refused(
        format!("type t0\nend type\n{extensions}end"),
        &[],
        "types that extend one another more than 250 deep",
    );
}

#[test]
fn declarations_that_lead_on_and_on_have_a_limit() {
    let chain = lines(13_000, |this, last| format!("real :: v{last}(size(v{this}))"));
    assert_refused(chain + "end", &[], "definitions that rest on one another more than 25000 deep");
}

#[test]
fn constants_that_are_too_large_stay_unfolded() {
    let many = lines(16, |this, _| format!("real, parameter :: p{this}(1048576) = 1"));
    for declarations in
        ["character(60000), parameter :: c(1000000) = 'a'".to_owned(), many + "real, parameter :: c(99) = 1"]
    {
        assert_refused(
            kernel(&format!("{declarations}\nprint *, c")),
            &[],
            "the constant `c`, whose value cufc cannot work out, in device code",
        );
    }
}

#[test]
fn long_chains_of_operators_compile() {
    let bound = "module m\ntype t\ncontains\nprocedure :: f\ngeneric :: operator(+) => f\nend type\ncontains\n\
                 type(t) function f(a, b)\nclass(t), intent(in) :: a, b\nend function\nsubroutine s(a)\ntype(t) :: a\n";
    assert_eq!(messages(format!("{bound}a = a{}\nend\nend", " + a".repeat(1000)), &[]), "[status 0]\n");
    assert_eq!(messages(kernel(&format!("a(1) = 1{}", " + a(2)".repeat(19_000))), &[]), "[status 0]\n");
}
