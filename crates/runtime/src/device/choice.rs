//! The choice between the GPU and the CPU.

use super::backend::{Backend, CHOSEN};
use super::gpu::{Gpu, Unavailable};
use super::{cpu, image, profile};
use crate::support::error::Result;
use crate::support::settings::{DeviceChoice, settings};
use crate::support::{exit, report};

/// The program's devices. The first call chooses them, so nothing at start-up may call this.
pub fn backend() -> &'static dyn Backend {
    *CHOSEN.get_or_init(|| {
        let chosen = choose();
        profile::finish_at_exit();
        exit::come_first();
        chosen
    })
}

fn choose() -> &'static dyn Backend {
    let choice = settings().device;
    if choice != DeviceChoice::Cpu {
        match image::missing_gpu_code().map_or_else(Gpu::open, |reason| Err(Unavailable::Absent(reason))) {
            Ok(gpu) => return Box::leak(Box::new(gpu)),
            Err(Unavailable::Absent(reason) | Unavailable::Broken(reason)) if choice == DeviceChoice::Gpu => {
                report::fatal(format!("CUFC_DEVICE is gpu, but {reason}"))
            }
            Err(Unavailable::Broken(reason)) => report::fatal(format!(
                "cannot use the GPU, since {reason}\n  hint: CUFC_DEVICE=cpu runs the program on the CPU"
            )),
            Err(Unavailable::Absent(reason)) => {
                report::note(format!("using the CPU device, since {reason} (CUFC_DEVICE=cpu omits this line)"))
            }
        }
    }
    Box::leak(Box::new(cpu::Cpu::new(settings())))
}

/// Does something with another device current.
pub fn on_device<T>(device: usize, action: impl FnOnce() -> Result<T>) -> Result<T> {
    let own = backend().device();
    if own == device {
        return action();
    }
    backend().set_device(device)?;
    let result = action();
    backend().set_device(own)?;
    result
}
