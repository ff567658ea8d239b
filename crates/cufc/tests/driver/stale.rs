//! What another version of cufc has built is refused by name.

use crate::{Project, THREE_FILES};

/// `age FILE...` gives files another stamp, wherever they hold it.
const AGE: &str = r#"age() {
    stamp=$(head -c 31 scale.mod | tail -c 16)
    LC_ALL=C sed -i "s/$stamp/0123456789abcdef/g" "$@"
}
"#;

fn compiled() -> Project {
    let project = Project::new(THREE_FILES);
    project.run("cufc -c -fPIC scale.cuf kernels.cuf main.f90");
    project
}

#[test]
fn module_files() {
    let project = compiled();
    project.refuses(&format!("{AGE} age kernels.mod; cufc -c main.f90"), "kernels.mod was written by another version");
    project.run("cufc -c kernels.cuf main.f90");
}

#[test]
fn objects_however_they_are_packed() {
    let project = compiled();
    project.run(&format!("{AGE} age scale.o; ar rcs libs.a scale.o; ld -r kernels.o scale.o -o both.o"));
    for (inputs, name) in
        [("kernels.o scale.o", "scale.o"), ("kernels.o -L. -ls", "libs.a(scale.o)"), ("both.o", "both.o")]
    {
        let expected = format!("{name} was built by another version of cufc\nhint: compile its source again");
        project.refuses(&format!("cufc main.o {inputs}"), &expected);
        project.refuses(&format!("cufc -dlink {inputs}"), &expected);
    }
}

#[test]
fn objects_without_any_stamp() {
    let project = Project::new(&[("old.s", ".section .cufc.notes\n.ascii \"uses cudafor\\n\\n\"\n"), ("p.cuf", "end")]);
    project.refuses("as old.s -o old.o; cufc p.cuf old.o", "old.o was built by another version");
}

#[test]
fn shared_libraries_and_dlink_objects() {
    let project = compiled();
    project.run(&format!(
        "{AGE} cufc -shared scale.o kernels.o -o libk.so; cufc -dlink scale.o kernels.o -o d.o; age libk.so d.o"
    ));
    project.refuses("cufc main.o -L. -lk", "libk.so was built by another version of cufc");
    project.refuses("$GFORTRAN main.o kernels.o scale.o d.o", "compile_all_with_one_cufc");
}

#[test]
fn a_shared_library_that_is_replaced_after_the_link() {
    let project = Project::new(&[
        ("work.cuf", "subroutine work\nreal, device :: a(2)\na(1) = 1\nend"),
        ("main.cuf", "call work\nend"),
    ]);
    project.run("cufc -shared -fPIC work.cuf -o libwork.so; cufc main.cuf -L. -lwork -rpath .; ./a.out");
    let read = |name: &str| std::fs::read(project.0.path().join(name)).unwrap();
    let symbols = project.run("nm libwork.so | grep compile_all_with_one_cufc");
    let stamp = u64::from_str_radix(&symbols[symbols.len() - 16..], 16).unwrap().to_le_bytes();
    let mut library = read("libwork.so");
    while let Some(start) = library.windows(8).position(|bytes| bytes == stamp) {
        library[start] ^= 1;
    }
    std::fs::write(project.0.path().join("libwork.so"), library).unwrap();
    project.refuses("./a.out", "libwork.so and ./a.out were built by different versions of cufc");
}

#[test]
fn a_plain_module_that_holds_parts_of_an_older_cudafor() {
    let project = Project::new(&[
        ("old/cudafor.f90", "module cudafor\ntype, bind(c) :: dim3\ninteger(8) :: x, y, z\nend type\nend"),
        ("shapes.cuf", "module shapes\nuse cudafor\nend"),
        ("plain.f90", "module plain\nuse shapes\ntype(dim3) :: grid = dim3(1, 2, 3)\nend"),
        ("p.cuf", "use plain\nuse cudafor\ntype(dim3) :: block\nblock = grid\nprint '(i0)', block%z\nend"),
    ]);
    project.run("cd old; $GFORTRAN -c cudafor.f90 -x f95 -ffree-form ../shapes.cuf ../plain.f90; mv plain.mod ..");
    project.refuses("cufc -c p.cuf", "plain.mod has `dim3` from the `cudafor` of another version of cufc");
    assert_eq!(project.run("cufc -c shapes.cuf; $GFORTRAN -c plain.f90; cufc run p.cuf shapes.o plain.o"), "3");
}
