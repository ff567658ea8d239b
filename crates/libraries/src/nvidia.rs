//! NVIDIA's own libraries, which are loaded when a program first calls them on a GPU.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::{Mutex, OnceLock};

use crate::device::{self, Stream};
use crate::handles::lock;

/// Each names a CUDA toolkit. The last is where NVIDIA's HPC SDK keeps these libraries.
const ROOTS: [(&str, &str); 3] = [("CUDA_HOME", "lib64"), ("CUDA_PATH", "lib64"), ("NVHPC_ROOT", "math_libs/lib64")];
const USUAL_FOLDER: &str = "/usr/local/cuda/lib64";

/// A shared library that is open for good.
#[derive(Clone, Copy)]
pub struct Loaded(usize);

impl Loaded {
    /// Fails with the loader's reason.
    pub fn open(path: &Path, flags: i32) -> Result<Self, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: loading a library has no preconditions, and the loader's message is a C string.
        unsafe {
            match libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | flags) as usize {
                // With `RTLD_NOLOAD`, a library that is installed but not loaded leaves no message.
                0 => Err(NonNull::new(libc::dlerror())
                    .map(|text| CStr::from_ptr(text.as_ptr()).to_string_lossy().into())
                    .unwrap_or_default()),
                handle => Ok(Self(handle)),
            }
        }
    }

    pub fn symbol(self, name: &str) -> Option<usize> {
        let name = CString::new(name).ok()?;
        // SAFETY: the library is open.
        Some(unsafe { libc::dlsym(self.0 as *mut c_void, name.as_ptr()) } as usize).filter(|&address| address != 0)
    }
}

/// What a function does to the object that is its first argument.
#[derive(Clone, Copy)]
pub enum Effect {
    None,
    Runs,
    SetsStream(Stream),
    Destroys,
}

pub struct Library {
    title: &'static str,
    /// The newest first.
    files: &'static [&'static str],
    loaded: OnceLock<Loaded>,
    /// The stream of each handle or plan that was given one, on which the profile times its work.
    streams: Mutex<BTreeMap<usize, Stream>>,
}

impl Library {
    pub const fn new(title: &'static str, files: &'static [&'static str]) -> Self {
        Self { title, files, loaded: OnceLock::new(), streams: Mutex::new(BTreeMap::new()) }
    }

    /// The address of a function. It ends the program if there is none.
    pub fn find(&self, name: &str) -> usize {
        let library = self.loaded.get_or_init(|| self.load());
        library.symbol(name).unwrap_or_else(|| device::fail(&format!("the installed {} has no {name}", self.title)))
    }

    /// A copy that the program has linked comes first, since handles must not pass between two.
    fn load(&self) -> Loaded {
        if let Some(linked) = self.files.iter().find_map(|file| Loaded::open(Path::new(file), libc::RTLD_NOLOAD).ok()) {
            return linked;
        }
        let roots =
            ROOTS.iter().filter_map(|(variable, below)| Some(Path::new(&std::env::var_os(variable)?).join(below)));
        let folders: Vec<PathBuf> = [PathBuf::new()].into_iter().chain(roots).chain([USUAL_FOLDER.into()]).collect();
        let mut problems = String::new();
        for path in folders.iter().flat_map(|folder| self.files.iter().map(|file| folder.join(file))) {
            match Loaded::open(&path, 0) {
                Ok(loaded) => return loaded,
                // A file that is there but lacks something else is worth a word.
                Err(reason) if !reason.starts_with(&format!("{}: cannot open", path.display())) => {
                    problems += &format!("\n  {}: {reason}", path.display());
                }
                Err(_) => {}
            }
        }
        let folders: Vec<String> = folders[1..].iter().map(|folder| folder.display().to_string()).collect();
        device::fail(&format!(
            "cannot load NVIDIA's {}: there is no usable {}\n  \
             looked in LD_LIBRARY_PATH, the system's folders and {}{problems}\n  \
             hint: install it, or set CUDA_HOME; with CUFC_DEVICE=cpu the program needs none of NVIDIA's libraries",
            self.title,
            self.files.join(" or "),
            folders.join(", ")
        ))
    }

    /// `owner` is the function's first argument.
    pub fn call(&self, name: &'static str, owner: usize, effect: Effect, call: &mut dyn FnMut() -> i32) -> i32 {
        let mut status = 0;
        if let Effect::Runs = effect {
            let stream = lock(&self.streams).get(&owner).copied().unwrap_or_default();
            device::on_stream(name, stream, &mut || status = call());
            return status;
        }
        status = call();
        match effect {
            Effect::SetsStream(stream) if status == 0 => _ = lock(&self.streams).insert(owner, stream),
            Effect::Destroys => _ = lock(&self.streams).remove(&owner),
            _ => {}
        }
        status
    }
}
