//! Checks the files that a command names, so that a bad one is refused at once and by name.

use std::fs;
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use object::read::archive::ArchiveFile;

use crate::options::{Input, Language, Mode, Options};
use crate::support::failure::{Context, Failure, Result};
use crate::support::{publish, scratch};

/// Source in other languages, and files that are made to be included.
const OTHER_SOURCES: &[&str] = &["c", "cc", "cpp", "cxx", "cu", "h", "fh", "inc"];
const ELF_MAGIC: &[u8] = b"\x7fELF";
const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";

pub fn check(options: &Options) -> Result<()> {
    let has_libraries =
        options.mode == Mode::Link && options.inputs.iter().any(|input| matches!(input, Input::Library(_)));
    if options.inputs.iter().all(|input| input.path().is_none()) && !has_libraries {
        return Err(Failure::User("no input files; see `cufc --help`".into()));
    }
    options.inputs.iter().try_for_each(check_input)?;
    let sources = options.inputs.iter().filter(|input| matches!(input, Input::Fortran(..) | Input::Foreign(_))).count();
    if sources > 1 && options.output.is_some() && matches!(options.mode, Mode::Compile | Mode::Assemble) {
        return Err(Failure::User("-o cannot name the outputs of several source files".into()));
    }
    options.output.iter().chain(&options.dependencies.file).try_for_each(|output| check_output(output, options.mode))
}

fn check_input(input: &Input) -> Result<()> {
    let Some(path) = input.path() else { return Ok(()) };
    if path == Path::new("-") {
        publish::protect(Path::new("/dev/stdin"));
        return Ok(());
    }
    publish::protect(path);
    let kind = fs::metadata(path).cannot("read", path)?.file_type();
    // Source may come through a descriptor that is open already. Opening a named pipe would wait for a writer.
    let is_open = ["/dev/null", "/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|start| path.starts_with(start));
    match input {
        _ if kind.is_dir() => Err("it is a folder").cannot("read", path),
        Input::Object(_) if kind.is_file() => check_object(path),
        _ if kind.is_file() || path == Path::new("/dev/null") => Ok(()),
        Input::Fortran(..) if is_open => Ok(()),
        _ if kind.is_fifo() => Err("it is a pipe, not a file").cannot("read", path),
        _ => Err("it is a device or a socket, not a file").cannot("read", path),
    }
}

/// Refuses what a killed compiler or a full disk leaves behind. The linker judges the rest, which may be its scripts.
fn check_object(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    let file = fs::File::open(path).cannot("read", path)?;
    file.take(ARCHIVE_MAGIC.len() as u64).read_to_end(&mut start).cannot("read", path)?;
    let problem = if start.starts_with(ELF_MAGIC) {
        object::File::parse(&*scratch::read(path)?).is_err().then_some("the object file is cut short or damaged")
    } else if start == ARCHIVE_MAGIC {
        (!is_whole_archive(&scratch::read(path)?)).then_some("the archive is cut short or damaged")
    } else {
        let is_object = path.extension().is_some_and(|suffix| suffix == "o");
        (start.is_empty() && is_object).then_some("the object file is empty")
    };
    problem.map_or(Ok(()), |problem| Err(format!("{problem}; build it again")).cannot("read", path))
}

fn is_whole_archive(bytes: &[u8]) -> bool {
    let has_data = |member: object::Result<object::read::archive::ArchiveMember>| member?.data(bytes).map(drop);
    ArchiveFile::parse(bytes).and_then(|archive| archive.members().try_for_each(has_data)).is_ok()
}

fn check_output(output: &Path, mode: Mode) -> Result<()> {
    if output.is_dir() {
        return Err("it is a folder").cannot("write", output);
    }
    publish::check_not_input(output)?;
    let is_other = |suffix: &std::ffi::OsStr| OTHER_SOURCES.iter().any(|known| suffix.eq_ignore_ascii_case(known));
    let is_source = Language::of(output).is_some() || output.extension().is_some_and(is_other);
    // Build tools keep preprocessed text under such suffixes, and write it again and again.
    if is_source && output.is_file() && !matches!(mode, Mode::Preprocess | Mode::Emit(_)) {
        return Err(Failure::User(format!("the output would overwrite the source file {}", output.display())));
    }
    Ok(())
}
