//! Device IR to PTX and CPU code.

mod error;
mod options;

use cufc_ir::Module;
pub use error::Error;
pub use options::{Device, Options};

/// The device-link object of a program.
pub struct Object {
    pub bytes: Vec<u8>,
    pub warnings: Vec<String>,
}

pub fn llvm_text(_module: &Module, _options: &Options, _device: Device) -> Result<String, Error> {
    Err(Error::Internal("code generation is not written yet".to_owned()))
}

pub fn ptx_text(_module: &Module, _options: &Options) -> Result<String, Error> {
    Err(Error::Internal("code generation is not written yet".to_owned()))
}

pub fn device_object(_module: &Module, _options: &Options, _markers: &[String]) -> Result<Object, Error> {
    Err(Error::Internal("code generation is not written yet".to_owned()))
}
