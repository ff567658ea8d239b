//! The module `nvtx` and NVTX's C functions, and the program's own things of the same names.

use crate::Project;
use crate::profile::rows;

const PROGRAM: &str = "use nvtx
type(nvtxDomainHandle) :: domain
type(nvtxRangeId) :: first, second
character(12) :: padded = 'padded'
call nvtxInitialize()
call nvtxNameCategory(3, 'three')
call nvtxNameOsThread(9, 'nine')
call nvtxStartRange(padded)
call nvtxStartRange('coloured', -6_8)
call nvtxEndRange
i = nvtxRangePop()
first = nvtxRangeStart('first')
second = nvtxRangeStartEx(nvtxEventAttributes('second', 255))
call nvtxRangeEnd(first)
call nvtxRangeEnd(second)
call nvtxMark('mark')
call nvtxMarkEx(nvtxEventAttributes('mark', color=16))
domain = nvtxDomainCreate('ours')
call nvtxDomainNameCategory(domain, 4, 'four')
i = nvtxDomainRangePushEx(domain, nvtxEventAttributes(nvtxDomainRegisterString(domain, 'registered')))
i = nvtxRangePush('open') + nvtxRangePushEx(nvtxEventAttributes('open'))
i = nvtxDomainRangePop(domain)
call nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, nvtxEventAttributes('inside')))
call nvtxDomainMarkEx(domain, nvtxEventAttributes('mark'))
call nvtxDomainDestroy(domain)
end";

#[test]
fn ranges_reach_the_profile_and_an_attached_tool() {
    let project = Project::new(&[("p.f90", PROGRAM), ("tool.c", include_str!("mock_tool.c"))]);
    assert_eq!(project.run("cufc p.f90 -cudalib=nvtx; cc -shared -fPIC tool.c -o tool.so; ./a.out 2>&1"), "");
    let seen = "initialise|name 3 three|name 9 nine|push padded 0|push coloured ff0000ff|pop|pop|start first 0|\
        start second ff|end 40|end 40|mark mark 0|mark mark 10|create ours|[domain] name 4 four|\
        [domain] register registered|[domain] [string] 0|push open 0|push open 0|[domain]|[domain] inside 0|\
        [domain] end 40|[domain] mark 0|[domain]";
    let counts = ["1 coloured", "1 first", "1 inside", "1 padded", "1 registered", "1 second", "2 open", "3 mark"];
    for (tool, output) in [("./tool.so", seen), ("./missing.so", "")] {
        assert_eq!(project.run(&format!("NVTX_INJECTION64_PATH={tool} ./a.out")).replace('\n', "|"), output);
        let (_, profiled, profile) = project.shell(&format!("NVTX_INJECTION64_PATH={tool} CUFC_PROFILE=1 ./a.out"));
        assert_eq!(profiled.trim().replace('\n', "|"), output);
        assert_eq!(rows(&profile), counts.map(|row| format!("host {}", row.replace(' ', " - - "))), "{profile}");
    }
}

#[test]
fn a_module_of_the_programs_own_wins() {
    for name in ["nvtx", "cufft", "cublas", "cublas_v2", "curand", "curand_device", "cusolverDn", "cusparse"] {
        let module = format!("module {name}\ninteger :: own = 42\nend module\n");
        let main = format!("use {name}\nimplicit none\nprint '(i0)', own\nend\n");
        let project = Project::new(&[("m.f90", &module), ("p.cuf", &main), ("both.cuf", &(module.clone() + &main))]);
        let script = "cufc run both.cuf -cudalib; rm -f *.mod
            cufc run m.f90 p.cuf -cudalib; rm -f *.mod
            mkdir plain; $GFORTRAN -c m.f90 -Jplain; cufc run -Iplain p.cuf m.o -cudalib";
        assert_eq!(project.run(script), "42\n42\n42", "{name}");
    }
}

#[test]
fn a_definition_of_the_programs_own_wins() {
    let own = "#include <stdio.h>\nint nvtxRangePushA(const char *name) { return puts(name); }";
    let main = "use nvtx, only: nvtxMark
        interface
          subroutine push(name) bind(c, name='nvtxRangePushA')
            character :: name(*)
          end subroutine
          subroutine pop() bind(c, name='nvtxRangePop')
          end subroutine
        end interface
        call push('own' // achar(0)); call nvtxMark('ours'); call pop()
        end";
    let project = Project::new(&[("own.c", own), ("p.cuf", main)]);
    let script = "cufc run p.cuf own.c; cc -c own.c; ar rc libnvToolsExt.a own.o; cufc run p.cuf -L. -lnvToolsExt";
    assert_eq!(project.run(script), "own\nown");
}

#[test]
fn a_shared_library_finds_the_functions_in_the_program() {
    let library = "void nvtxMarkA(const char *); void work_(void) { nvtxMarkA(\"from C\"); }";
    let project = Project::new(&[("work.c", library), ("p.cuf", "call work\nend")]);
    project.run("cc -shared -fPIC work.c -o libwork.so; cufc p.cuf ./libwork.so");
    assert_eq!(rows(&project.run("CUFC_PROFILE=1 ./a.out 2>&1")), ["host 1 - - from C"]);
}
