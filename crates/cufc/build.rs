//! Builds what the compiler carries inside itself: the runtime, the libraries' bindings and the bundled modules.

use std::error::Error;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let runtime = build_archive(&root, &out, "runtime")?;
    let libraries = seal(&build_archive(&root, &out, "libraries")?)?;
    let modules = watched_files(&root.join("modules"))?;
    let mut compiler = modules.clone();
    compiler.extend(watched_files(Path::new(cufc_bindings::TABLES))?);
    for folder in fs::read_dir(root.join("crates"))? {
        compiler.extend(watched_files(&folder?.path().join("src"))?);
    }
    compiler.sort();
    add_stamp(hash_files(&compiler)?, &runtime, &out)?;

    let mut text = String::new();
    for (constant, path) in [("RUNTIME", runtime), ("LIBRARIES", libraries)] {
        let (name, key) = (path.file_name().unwrap_or_default(), hash_files(std::slice::from_ref(&path))?);
        let fields = format!("name: {name:?}, key: {key}, bytes: include_bytes!({path:?})");
        writeln!(text, "pub static {constant}: Archive = Archive {{ {fields} }};")?;
    }
    writeln!(text, "pub static MODULES: &[Bundled] = &[{}];", module_table(&modules, &out)?)?;
    search_path_for_llvm();
    Ok(fs::write(out.join("embedded.rs"), text)?)
}

/// Gives the stamp to the compiler and to the runtime. The runtime gets it as an object of its own, so that a change to
/// the compiler does not rebuild it.
fn add_stamp(stamp: u64, runtime: &Path, out: &Path) -> Result<()> {
    // The name is the only message that another linker, or the loader, will show.
    let symbol = format!("compile_all_with_one_cufc_and_link_with_it_or_its_dlink_object_{stamp:016x}");
    let constants = format!(
        "/// A hash of the compiler's sources.\npub const STAMP: u64 = {stamp};\n\
         /// What each object needs, and only the runtime with the same stamp defines.\n\
         pub const STAMP_SYMBOL: &str = {symbol:?};\n"
    );
    fs::write(out.join("stamp.rs"), constants)?;
    let (source, object) = (out.join("stamp.c"), out.join("stamp.o"));
    fs::write(&source, format!("const unsigned long cufc_stamp = {stamp}ul;\nconst char {symbol} = 0;\n"))?;
    run(Command::new("cc").args(["-c", "-fPIC"]).arg(&source).arg("-o").arg(&object))?;
    run(Command::new("ar").arg("rsD").arg(runtime).arg(&object))
}

fn run(command: &mut Command) -> Result<()> {
    if command.status()?.success() { Ok(()) } else { Err(format!("{command:?} failed").into()) }
}

/// The release archive keeps LLVM beside the compiler, and conda keeps it in no standard place.
fn search_path_for_llvm() {
    // Unlike the newer kind of search path, this one also serves the libraries that LLVM needs.
    println!("cargo::rustc-link-arg=-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib/cufc");
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    if let Ok(prefix) = env::var("LLVM_SYS_221_PREFIX") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{prefix}/lib");
    }
}

/// Stable Cargo cannot depend on another package's static library, so a second Cargo builds it.
fn build_archive(root: &Path, out: &Path, name: &str) -> Result<PathBuf> {
    let (target, profile) = (env::var("TARGET")?, env::var("PROFILE")?);
    // `out` is <profile>/build/<package>/out. One folder above it serves builds, tests and lints alike.
    let folder = out.ancestors().nth(3).unwrap_or(out).join("runtime");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root).args(["rustc", "--package", &format!("cufc-{name}"), "--lib", "--crate-type", "staticlib"]);
    cargo.args(["--target", &target]).arg("--target-dir").arg(&folder).env_remove("RUSTC_WORKSPACE_WRAPPER");
    // A panic cannot unwind into the Fortran caller.
    cargo.args(["--config", "profile.dev.panic='abort'", "--config", "profile.release.panic='abort'"]);
    if profile == "release" {
        // As one small object, the runtime is quick to link into each program.
        cargo.args([
            "--release",
            "--config",
            "profile.release.lto=true",
            "--config",
            "profile.release.codegen-units=1",
        ]);
    }
    if !cargo.status()?.success() {
        return Err(format!("crates/{name} did not build").into());
    }
    let file = format!("libcufc_{name}.a");
    let copy = out.join(&file);
    fs::copy(folder.join(target).join(profile).join(file), &copy)?;
    // The standard library's debug information and bitcode are most of the size. Keeping them does no other harm.
    let _ = Command::new("objcopy")
        .args(["--strip-debug", "--remove-section=.llvmbc", "--remove-section=.llvmcmd"])
        .arg(&copy)
        .output();
    println!("cargo::rerun-if-changed={}", root.join(format!("crates/{name}/Cargo.toml")).display());
    Ok(copy)
}

/// Hides all of an archive's symbols but ours, since its copy of Rust's library would clash with the runtime's.
fn seal(archive: &Path) -> Result<PathBuf> {
    let object = archive.with_extension("o");
    run(Command::new("ld")
        .args(["-r", "--force-group-allocation", "--whole-archive"])
        .arg(archive)
        .arg("-o")
        .arg(&object))?;
    run(Command::new("objcopy").args(["--wildcard", "--keep-global-symbol=cufc_*"]).arg(&object))?;
    fs::remove_file(archive)?;
    run(Command::new("ar").arg("rcsD").arg(archive).arg(&object))?;
    Ok(archive.to_owned())
}

/// All the files under a folder. A change there runs this script again.
fn watched_files(folder: &Path) -> Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry?.path();
        files.extend(if path.is_dir() { watched_files(&path)? } else { vec![path] });
    }
    files.sort();
    Ok(files)
}

fn hash_files(files: &[PathBuf]) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    for file in files {
        fs::read(file)?.hash(&mut hasher);
    }
    Ok(hasher.finish())
}

fn module_table(files: &[PathBuf], out: &Path) -> Result<String> {
    let mut table = String::new();
    for path in files.iter().filter(|path| path.extension().is_some_and(|suffix| suffix == "cuf")) {
        let source = cufc_bindings::fortran::expand(&fs::read_to_string(path)?)?;
        let path = out.join(path.file_name().unwrap_or_default());
        fs::write(&path, &source)?;
        let source = source.to_lowercase();
        let names = source.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["module", name] => Some(name),
            _ => None,
        });
        let (stem, names) = (path.file_stem().unwrap_or_default(), names.collect::<Vec<_>>());
        writeln!(table, "Bundled {{ stem: {stem:?}, modules: &{names:?}, source: include_str!({path:?}) }},")?;
    }
    Ok(table)
}
