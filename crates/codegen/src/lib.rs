//! Turns a program's linked device IR into PTX, CPU code, and the object that registers both.
//!
//! ```text
//! ir::Module ─ program ─┬─ gpu ─ llvm ─ PTX ─────────┐
//!                       └─ cpu ─ llvm ─ machine code ─┴─ image ─ one object
//! ```
//!
//! All that differs between the devices is done by rewriting our own IR, in `gpu` and `cpu`. What is left is so plain
//! that one writer, `llvm`, serves both.

mod analysis;
mod cpu;
mod error;
mod gpu;
mod kernel;
mod llvm;
mod options;
mod passes;
mod printing;
mod program;
mod reduction;

use std::thread;

use cufc_ir::Module;
use inkwell::context::Context;

use crate::cpu::CpuKernel;
use crate::cpu::processor::Processor;
pub use crate::error::Error;
use crate::gpu::GpuKernel;
use crate::llvm::ModuleWriter;
use crate::llvm::compile::{ARCHITECTURES, Compiler};
use crate::llvm::image::Contents;
pub use crate::options::{Device, Options};
use crate::program::Program;

/// LLVM recurses deeply on large functions.
const STACK_BYTES: usize = 256 << 20;

/// The device-link object of a program.
pub struct Object {
    /// Position-independent. It needs the runtime and the C maths library.
    pub bytes: Vec<u8>,
    pub warnings: Vec<String>,
}

/// The optimised LLVM IR for one device. The module may refer to things that it does not define.
pub fn llvm_text(module: &Module, options: &Options, device: Device) -> Result<String, Error> {
    let context = Context::create();
    let optimised = match device {
        Device::Gpu => Compiler::for_gpu(options, newest_architecture(options))?
            .optimise(&context, &gpu_text(module, options)?.0)?,
        Device::Cpu => CpuCode::new(module, options)?.optimise(&context)?,
    };
    Ok(optimised.to_string())
}

/// The PTX for the newest architecture that the options name. The module may refer to things that it does not define.
pub fn ptx_text(module: &Module, options: &Options) -> Result<String, Error> {
    compile_ptx(&gpu_text(module, options)?.0, options, newest_architecture(options))
}

/// The object with a complete module's code for both devices. It also defines each of the `markers` as a symbol.
pub fn device_object(module: &Module, options: &Options, markers: &[String]) -> Result<Object, Error> {
    let context = Context::create();
    let (gpu, cpu) = thread::scope(|scope| {
        let gpu = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || GpuCode::new(module, options));
        let cpu = CpuCode::new(module, options).and_then(|code| Ok((code.optimise(&context)?, code)));
        let gpu = gpu.ok().and_then(|thread| thread.join().ok());
        (gpu.unwrap_or_else(|| Err(Error::Internal("the thread for GPU code failed".to_owned()))), cpu)
    });
    let (optimised, cpu) = cpu?;
    let (gpu, warnings) = match gpu {
        Err(error @ Error::NoLibdevice(_)) => {
            (GpuCode::default(), vec![format!("built for the CPU device only: {error}")])
        }
        other => (other?, Vec::new()),
    };
    let image = llvm::image::text(
        &cpu.program,
        &Contents {
            cpu_kernels: &cpu.kernels,
            cpu_features: &cpu.processor.needs,
            ptx: warnings.first().map_or(Ok(&gpu.ptx), |reason| Err(reason)),
            gpu_kernels: &gpu.kernels,
            markers,
        },
    );
    Ok(Object { bytes: cpu.compiler()?.emit_with(&context, &optimised, &image)?, warnings })
}

/// All that the output depends on, other than the arguments and this crate: LLVM's version, and what `native` means.
pub fn environment() -> String {
    format!("{:?} {:?}", inkwell::support::get_llvm_version(), Processor::native())
}

fn newest_architecture(options: &Options) -> u32 {
    let wanted = options.architectures.iter().copied().max().unwrap_or(0);
    ARCHITECTURES.into_iter().rfind(|&known| known <= wanted).unwrap_or(ARCHITECTURES[0])
}

/// Unoptimised LLVM IR, and what the image needs to know of it.
fn gpu_text(module: &Module, options: &Options) -> Result<(String, Vec<GpuKernel>), Error> {
    let mut program = Program::prepare(module, Device::Gpu)?;
    let (entries, kernels) = gpu::lower(&mut program);
    Ok((ModuleWriter::write(&program, &entries, options, Device::Gpu), kernels))
}

fn compile_ptx(text: &str, options: &Options, architecture: u32) -> Result<String, Error> {
    let (context, compiler) = (Context::create(), Compiler::for_gpu(options, architecture)?);
    let ptx = compiler.emit(&compiler.optimise(&context, text)?)?;
    Ok(String::from_utf8_lossy(&ptx).into_owned())
}

#[derive(Default)]
struct GpuCode {
    ptx: Vec<(u32, String)>,
    kernels: Vec<GpuKernel>,
}

impl GpuCode {
    /// Our code uses nothing that is special to a newer architecture, so PTX for one would add only build time.
    fn new(module: &Module, options: &Options) -> Result<GpuCode, Error> {
        let (text, kernels) = gpu_text(module, options)?;
        Ok(GpuCode { ptx: vec![(ARCHITECTURES[0], compile_ptx(&text, options, ARCHITECTURES[0])?)], kernels })
    }
}

struct CpuCode<'a> {
    options: &'a Options,
    processor: Processor,
    program: Program,
    kernels: Vec<CpuKernel>,
}

impl<'a> CpuCode<'a> {
    fn new(module: &Module, options: &'a Options) -> Result<CpuCode<'a>, Error> {
        let mut program = Program::prepare(module, Device::Cpu)?;
        let kernels = cpu::lower(&mut program, options);
        Ok(CpuCode { options, processor: Processor::choose(options)?, program, kernels })
    }

    fn compiler(&self) -> Result<Compiler<'a>, Error> {
        Compiler::for_cpu(self.options, &self.processor)
    }

    fn optimise<'c>(&self, context: &'c Context) -> Result<inkwell::module::Module<'c>, Error> {
        let entries = self.kernels.iter().flat_map(|kernel| [&kernel.entry].into_iter().chain(&kernel.combine));
        self.compiler()?.optimise(context, &ModuleWriter::write(&self.program, entries, self.options, Device::Cpu))
    }
}
