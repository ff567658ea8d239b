//! Code that plain gfortran has compiled frees and reallocates CUDA memory, however the program is linked.

use crate::Project;

const FILES: &[(&str, &str)] = &[
    (
        "store.cuf",
        "module store
           use cufc_memory
           real, pinned, allocatable :: staged(:)
           real, managed, allocatable :: shared(:), grown(:)
         contains
           subroutine reserve
             allocate(staged(4), shared(4), grown(4), source=2.)
           end subroutine
           integer function blocks()
             blocks = live_allocations(pinned_memory) + live_allocations(managed_memory)
           end function
         end module",
    ),
    (
        "plain.f90",
        "subroutine work() bind(c)
           use store, only: staged, shared, grown, reserve, blocks
           call reserve
           if (blocks() /= 3) error stop 1
           deallocate(staged)
           call renew(shared)
           grown = [grown, 3.]
           if (blocks() /= 1 .or. sum(grown) /= 11) error stop 2
           deallocate(grown)
           print '(i0)', blocks()
         contains
           subroutine renew(a)
             real, allocatable, intent(out) :: a(:)
           end subroutine
         end",
    ),
    ("main.c", "void work(void);\nint main(void) { work(); }"),
    (
        "loader.c",
        "#include <dlfcn.h>
         int main(int count, char **names) {
           void (*work[9])(void);
           for (int i = 1; i < count; i++) (work[i] = dlsym(dlopen(names[i], RTLD_LAZY), \"work\"))();
           for (int i = 1; i < count; i++) work[i]();
         }",
    ),
];

/// Each command must link and run a program that has freed all its blocks.
#[track_caller]
fn check(commands: &[&str]) {
    let project = Project::new(FILES);
    project.run("cufc -c -fPIC store.cuf; cufc -dlink store.o -o d.o; $GFORTRAN -c -fPIC plain.f90 main.c loader.c");
    for command in commands {
        let output = project.run(&format!("export LD_LIBRARY_PATH=.; {command}"));
        assert!(!output.is_empty() && output.lines().all(|line| line == "0"), "{command}\n{output}");
    }
}

#[test]
fn in_a_program_that_cufc_links() {
    check(&["cufc main.o plain.o store.o; ./a.out", "cufc -static main.o plain.o store.o; ./a.out"]);
}

#[test]
fn in_a_program_that_another_linker_makes() {
    check(&[
        "$GFORTRAN main.o plain.o store.o d.o; ./a.out",
        "$GFORTRAN -no-pie -Wl,-z,now,-z,relro main.o plain.o store.o d.o; ./a.out",
        "OMPI_FC=$GFORTRAN mpif90 main.o plain.o store.o d.o; ./a.out",
        "$GFORTRAN -static main.o plain.o store.o d.o \
           -Wl,--defsym=free=cufc_interposed_free,--defsym=realloc=cufc_interposed_realloc; ./a.out",
    ]);
}

#[test]
fn in_and_around_shared_libraries() {
    check(&[
        "cufc -shared store.o -o libstore.so; $GFORTRAN main.o plain.o -L. -lstore; ./a.out",
        "$GFORTRAN -shared plain.o -L. -lstore -o libplain.so; $GFORTRAN main.o -L. -lplain; ./a.out",
        "cufc main.o -L. -lplain; ./a.out",
        "$GFORTRAN loader.o -ldl -o loader; ./loader libplain.so",
        // Each of these has a runtime to itself.
        "cufc -shared plain.o store.o -o one.so; $GFORTRAN -shared plain.o store.o d.o -o two.so; ./loader one.so two.so",
    ]);
}
