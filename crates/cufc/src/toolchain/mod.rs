//! What a build works with: gfortran, NVIDIA's libdevice and ptxas, and the files that the compiler carries inside itself.

pub mod bundled;
pub mod gfortran;
pub mod libdevice;
pub mod ptxas;

use gfortran::Gfortran;

use crate::support::scratch::Scratch;

/// What all the steps of one command share.
pub struct Session {
    pub gfortran: Gfortran,
    pub scratch: Scratch,
}
