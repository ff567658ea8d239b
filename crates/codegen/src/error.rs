//! Why code generation failed.

use std::fmt;
use std::path::PathBuf;

#[derive(Debug)]
pub enum Error {
    /// GPU code calls this function of libdevice, which was not given.
    NoLibdevice(String),
    BadLibdevice(PathBuf, String),
    UnknownProcessor(String),
    /// The program asks for what no device can do.
    Unsupported(String),
    /// A fault of ours.
    Internal(String),
}

impl Error {
    pub fn is_internal(&self) -> bool {
        matches!(self, Error::Internal(_))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Error::NoLibdevice(function) => write!(
                f,
                "GPU code needs `{function}` from NVIDIA's libdevice.10.bc, which was not found; \
                 it comes with any CUDA toolkit and with `pip install nvidia-nvvm`"
            ),
            Error::BadLibdevice(path, why) => write!(f, "cannot read libdevice from {}: {why}", path.display()),
            Error::UnknownProcessor(name) => write!(f, "unknown processor `{name}`"),
            Error::Unsupported(message) | Error::Internal(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}
