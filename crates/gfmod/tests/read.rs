//! Reads module files that the installed gfortran writes.
#![cfg(test)]

use std::io::Read;
use std::process::Command;

use cufc_gfmod::Error;
use cufc_syntax::{Form, Sources, parse_text};

fn to_fortran(name: &str, bytes: &[u8]) -> Result<String, Error> {
    cufc_gfmod::read(bytes, |module| {
        assert!(module.origins().iter().all(|origin| module.outdated_copy(origin, module).is_none()));
        module.to_fortran(name, &[])
    })
}

fn sample() -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/modules.f90");
    let compiler = std::env::var("CUFC_FC").unwrap_or("gfortran".into());
    assert!(Command::new(compiler).args(["-fsyntax-only", source]).current_dir(&folder).status().unwrap().success());
    std::fs::read(folder.path().join("sample.mod")).unwrap()
}

#[test]
fn declarations_survive() {
    let text = to_fortran("sample", &sample()).unwrap();
    for expected in [
        "integer(4), parameter :: table(0:1,1:2) = reshape([1_4,2_4,3_4,(-2147483647_4-1_4)],[2,2])",
        "real(8), parameter :: third = 3.333333333333333e-1_8",
        "real(8), parameter :: least = 2.2250738585072014e-308_8",
        "real(8), parameter :: most = 1.7976931348623157e308_8",
        "complex(4), parameter :: root = (1e-1_4,-3e10_4)",
        "character(len=5, kind=1), parameter :: title = 'it''s'//char(10)//''",
        "type(pair), parameter :: origin = pair(halves=[3_4,4_4],address=c_null_ptr",
        "type, abstract :: figure\n!dir$ cufc_origin shapes shape\nreal(4) :: weight = 1.5e0_4",
        "generic :: operator(*) => scaled",
        "type, extends(figure) :: square\nreal(4), allocatable :: sides(:)\nclass(figure), pointer :: next => null()",
        "class(*), allocatable :: anything(:)\ncharacter(len=:, kind=1), allocatable :: label\ncontains",
        "final :: finish",
        "type(*) :: buffer(*)\n!dir$ ignore_tkr buffer\ninteger(4) :: n\nreal(4) :: grid(1,*)",
        "real(4), allocatable :: cufc_result(:)",
        "interface operator(.by.)\nprocedure stretch_cufc",
    ] {
        assert!(text.contains(expected), "no `{expected}` in:\n{text}");
    }
    assert_eq!(parse_text(&mut Sources::new(), "sample", &text, Form::Free).1, []);
}

#[test]
fn other_files_are_refused() {
    assert_eq!(to_fortran("m", b"V34 :0x24 m\n"), Err(Error::OtherCompiler));
    assert_eq!(to_fortran("m", b"GFORTRAN module version '9' created"), Err(Error::Version("9".into())));
    assert_eq!(to_fortran("m", &sample()[..100]), Err(Error::Damaged));
}

#[test]
fn damage_never_panics() {
    let mut text = String::new();
    flate2::read::GzDecoder::new(&sample()[..]).read_to_string(&mut text).unwrap();
    let words: Vec<_> = text.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..200 {
        let mut damaged = words.clone();
        for _ in 0..20 {
            let (from, to) = (words[random.usize(6..words.len())], random.usize(6..words.len()));
            // Keeping the brackets balanced lets the damage reach past the first stage.
            if !from.contains(['(', ')']) && !words[to].contains(['(', ')']) {
                damaged[to] = from;
            }
        }
        let _ = to_fortran("sample", damaged.join(" ").as_bytes());
    }
}
