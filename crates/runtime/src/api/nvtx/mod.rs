//! The C functions of NVTX, for the module `nvtx` and for programs that bind to them by hand.
//!
//! Each call goes to NVIDIA's profiler if one is attached, and to our own profile if that is on. Each function is
//! exported as `cufc_c_` and its name, to which the driver ties the name itself. For callers that the driver does not
//! see, the name is also defined here, but weakly, so that any other definition wins.

mod names;
mod tool;

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::device::profile::{self, ranges};
use names::{in_attributes, plain, wide};
use tool::{CORE, CUDA_RUNTIME, DOMAINS, Slot};

const DEFAULT_DOMAIN: usize = 0;

/// One call, on its way to the tool.
struct Call {
    slot: Slot,
    arguments: [usize; 3],
}

impl Call {
    fn forward(self) -> usize {
        tool::call(self.slot, self.arguments).unwrap_or(0)
    }

    fn profiled(self, book: impl FnOnce()) -> usize {
        if profile::is_on() {
            book();
        }
        self.forward()
    }

    fn start(self, name: impl FnOnce() -> String) -> usize {
        let foreign = self.forward();
        if profile::is_on() { ranges::start(name(), foreign as i64) as usize } else { foreign }
    }

    /// The range's handle is the argument at `place`.
    fn end(mut self, place: usize) -> usize {
        if profile::is_on() {
            let Some(foreign) = ranges::end(self.arguments[place] as i64) else { return 0 };
            self.arguments[place] = foreign as usize;
        }
        self.forward()
    }

    /// The tool's handle for a domain or a string, or else a new one of ours.
    fn handle(self) -> usize {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        Some(self.forward()).filter(|&handle| handle != 0).unwrap_or_else(|| NEXT.fetch_add(1, Ordering::Relaxed))
    }

    fn register(self, name: impl FnOnce() -> String) -> usize {
        let handle = self.handle();
        if profile::is_on() {
            names::register(handle, name());
        }
        handle
    }
}

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp"
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b"
    };
}

/// Defines each function by its slot in the tool's tables, and by the method of [`Call`] that does its work. All their
/// arguments and results are addresses or integers.
macro_rules! define {
    ($($module:ident $number:literal $name:ident($($argument:ident),*) $method:ident($($detail:expr)?);)*) => {$(
        #[allow(non_snake_case)]
        #[unsafe(export_name = concat!("cufc_c_", stringify!($name)))]
        extern "C" fn $name($($argument: usize),*) -> usize {
            let given: &[usize] = &[$($argument),*];
            let arguments = std::array::from_fn(|place| given.get(place).copied().unwrap_or(0));
            Call { slot: Slot($module, $number), arguments }.$method($($detail)?)
        }

        std::arch::global_asm!(
            concat!(".pushsection .text.", stringify!($name), ",\"ax\",%progbits\n.balign 4"),
            concat!(".weak ", stringify!($name), "\n.type ", stringify!($name), ",%function"),
            concat!(stringify!($name), ": ", jump!(), " {}\n.popsection"),
            sym $name,
        );
    )*};
}

define! {
    CORE 1 nvtxMarkEx(event) profiled(|| ranges::mark(in_attributes(event)));
    CORE 2 nvtxMarkA(text) profiled(|| ranges::mark(plain(text)));
    CORE 3 nvtxMarkW(text) profiled(|| ranges::mark(wide(text)));
    CORE 4 nvtxRangeStartEx(event) start(|| in_attributes(event));
    CORE 5 nvtxRangeStartA(text) start(|| plain(text));
    CORE 6 nvtxRangeStartW(text) start(|| wide(text));
    CORE 7 nvtxRangeEnd(range) end(0);
    CORE 8 nvtxRangePushEx(event) profiled(|| ranges::push(DEFAULT_DOMAIN, in_attributes(event)));
    CORE 9 nvtxRangePushA(text) profiled(|| ranges::push(DEFAULT_DOMAIN, plain(text)));
    CORE 10 nvtxRangePushW(text) profiled(|| ranges::push(DEFAULT_DOMAIN, wide(text)));
    CORE 11 nvtxRangePop() profiled(|| ranges::pop(DEFAULT_DOMAIN));
    CORE 12 nvtxNameCategoryA(category, text) forward();
    CORE 14 nvtxNameOsThreadA(thread, text) forward();
    CUDA_RUNTIME 1 nvtxNameCudaDeviceA(device, text) forward();
    CUDA_RUNTIME 3 nvtxNameCudaStreamA(stream, text) forward();
    CUDA_RUNTIME 5 nvtxNameCudaEventA(event, text) forward();
    DOMAINS 1 nvtxDomainMarkEx(domain, event) profiled(|| ranges::mark(in_attributes(event)));
    DOMAINS 2 nvtxDomainRangeStartEx(domain, event) start(|| in_attributes(event));
    DOMAINS 3 nvtxDomainRangeEnd(domain, range) end(1);
    DOMAINS 4 nvtxDomainRangePushEx(domain, event) profiled(|| ranges::push(domain, in_attributes(event)));
    DOMAINS 5 nvtxDomainRangePop(domain) profiled(|| ranges::pop(domain));
    DOMAINS 8 nvtxDomainNameCategoryA(domain, category, text) forward();
    DOMAINS 10 nvtxDomainRegisterStringA(domain, text) register(|| plain(text));
    DOMAINS 12 nvtxDomainCreateA(text) handle();
    DOMAINS 14 nvtxDomainDestroy(domain) forward();
    DOMAINS 15 nvtxInitialize(reserved) forward();
}
