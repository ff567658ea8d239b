//! The flags of nvfortran and pgfortran.

use cufc_syntax::Form;

use super::{Input, Options, Words, gnu};
use crate::support::failure::{Failure, Result};

/// Flags with an equivalent in gfortran. A name matches with or without `=value`.
const EQUIVALENTS: &[(&str, &[&str])] = &[
    ("-fast", &["-O3", "-funroll-loops"]),
    ("-fastsse", &["-O3", "-funroll-loops"]),
    ("-O4", &["-O3"]),
    ("-gopt", &["-g"]),
    ("-nomp", &["-fno-openmp"]),
    ("-Mnoopenmp", &["-fno-openmp"]),
    ("-Kieee", &["-fno-fast-math"]),
    ("-Mnofma", &["-ffp-contract=off"]),
    ("-Mbounds", &["-fcheck=bounds"]),
    ("-C", &["-fcheck=bounds"]),
    ("-Mchkptr", &["-fcheck=pointer"]),
    ("-Mbackslash", &["-fno-backslash"]),
    ("-Mnobackslash", &["-fbackslash"]),
    ("-Mextend", &["-ffixed-line-length-132"]),
    ("-Mdlines", &["-fd-lines-as-code"]),
    ("-Mdclchk", &["-fimplicit-none"]),
    ("-Msave", &["-fno-automatic"]),
    ("-Mrecursive", &["-frecursive"]),
    ("-Mreentrant", &["-frecursive"]),
    ("-Mstack_arrays", &["-fstack-arrays"]),
    ("-Mbyteswapio", &["-fconvert=swap"]),
    ("-byteswapio", &["-fconvert=swap"]),
    ("-Mcray", &["-fcray-pointer"]),
    ("-Msecond_underscore", &["-fsecond-underscore"]),
    ("-traceback", &["-fbacktrace"]),
    ("-KPIC", &["-fPIC"]),
    ("-Kpic", &["-fpic"]),
];

/// Flags that ask for what is so already, or that only tune nvfortran's own optimiser.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "-Knoieee", "-Mautoinline", "-Mcache_align", "-Mchkstk", "-Mcontiguous", "-Mdalign", "-Mdaz", "-Mdepchk", "-Mdwarf2",
    "-Mdwarf3", "-Mflushz", "-Mfma", "-Mfpapprox", "-Mfprelaxed", "-Mframe", "-Minform", "-Minline", "-Miomutex", "-Mipa",
    "-Mlarge_arrays", "-Mlist", "-Mllvm", "-Mlre", "-Mneginfo", "-Mpre", "-Mprefetch", "-Mprof", "-Mscalarsse", "-Msmart",
    "-Mstandard", "-Munixlogical", "-Munroll", "-Mvect", "-Minstrument", "-Mnomain", "-Bdynamic", "-Bstatic_pgi", "-cudaforlibs", "-fortranlibs",
    "-noacc", "-noswitcherror", "-notraceback", "-pgf90libs", "-r4", "-i4", "-silent", "-static-nvidia", "-target", "-nvmalloc",
];

/// Flags that change what a program means in a way that cufc cannot follow.
const REFUSED: &[&str] = &["-i2", "-Mupcase", "-Monetrip", "-Mnodefaultunit", "-Mdefaultunit"];

/// `-gpu=` options that ask for what is so already.
#[rustfmt::skip]
const HARMLESS_GPU: &[&str] = &[
    "autocollapse", "beta", "ccall", "ccall-major", "ccnative", "charstring", "deepcopy", "emu", "fermi", "implicitsections",
    "kepler", "keep", "keepbin", "keepgpu", "keepptx", "llvm", "loadcache", "lto", "madconst", "maxwell", "noautocollapse", "nodebug",
    "nokeep", "nollvm", "nolto", "nordc", "nounroll", "nvvm", "pascal", "pinned", "ptxinfo", "rdc", "stacklimit", "tesla", "time",
    "unroll", "volta", "zeroinit",
];

/// Takes the next word if it is one of NVIDIA's flags.
pub fn flag(options: &mut Options, words: &mut Words) -> Result<bool> {
    let word = words.peek();
    let (name, value) = word.split_once('=').unwrap_or((&word, ""));
    if matches!(name, "-module" | "-tp" | "-rpath" | "-soname") {
        let value = words.value(if word == name { name } else { &word[..=name.len()] })?.unwrap_or_default();
        match name {
            "-module" => options.module_folder = Some(value.into()),
            "-tp" => processor(options, &value.to_string_lossy())?,
            _ => {
                options.inputs.extend(["-Xlinker".into(), name.into(), "-Xlinker".into(), value].map(Input::LinkerFlag))
            }
        }
        return Ok(true);
    }
    let is_ours = meaningful(options, name, value)? || other(options, name)?;
    if is_ours {
        words.pop();
    }
    Ok(is_ours)
}

fn meaningful(options: &mut Options, name: &str, value: &str) -> Result<bool> {
    let items = || value.split(',').filter(|item| !item.is_empty());
    match name {
        "-cuda" | "-Mcuda" | "-gpu" => {
            options.cuda |= name != "-gpu";
            items().try_for_each(|item| options.set_gpu_option(item))?;
        }
        "-ta" => {
            options.syntax.openacc = value != "host";
            let is_target = |item: &&str| matches!(*item, "nvidia" | "host" | "multicore");
            items()
                .map(|item| item.trim_start_matches("tesla:").trim_start_matches("nvidia:"))
                .filter(|item| !is_target(item))
                .try_for_each(|item| options.set_gpu_option(item))?;
        }
        "-acc" => options.syntax.openacc = true,
        "-cudalib" | "-Mcudalib" => {}
        "-mp" | "-stdpar" => {
            if name == "-mp" {
                pass(options, &["-fopenmp"])?;
            }
            if name == "-stdpar" || items().any(|item| item == "gpu") {
                options.warnings.push(format!("{name} does not use the GPU here: those loops run on the host"));
            }
        }
        "-Minfo" => options.report_loops = true,
        "-Mpreprocess" => options.preprocess = Some(true),
        "-Mfree" | "-Mfreeform" => options.form = Some(Form::Free),
        "-Mfixed" | "-Mnofree" | "-Mnofreeform" => options.form = Some(Form::Fixed),
        "-r8" | "-Mr8" => options.default_real_8 = true,
        "-i8" | "-Mi8" => options.default_integer_8 = true,
        "-c++libs" => options.inputs.push(Input::Library("stdc++".into())),
        "-Mallocatable" => match value {
            "95" => pass(options, &["-fno-realloc-lhs"])?,
            "03" => pass(options, &["-frealloc-lhs"])?,
            _ => return Err(Failure::User("-Mallocatable= takes 95 or 03".into())),
        },
        "-Ktrap" => {
            let traps: Vec<_> = items().filter_map(trap).collect();
            if !traps.is_empty() {
                pass(options, &[&format!("-ffpe-trap={}", traps.join(","))])?;
            }
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn other(options: &mut Options, name: &str) -> Result<bool> {
    let is_dependency_flag =
        ["-MD", "-MM", "-MP", "-MF", "-MT", "-MQ"].iter().any(|flag| name.starts_with(flag)) || name == "-M";
    let is_harmless = |name: &str| HARMLESS.contains(&name);
    if let Some((_, equivalents)) = EQUIVALENTS.iter().find(|(flag, _)| *flag == name) {
        pass(options, equivalents)?;
    } else if REFUSED.contains(&name) {
        return Err(Failure::User(format!(
            "{name} changes the meaning of the program in a way that cufc does not support"
        )));
    } else if is_harmless(name) || name.strip_prefix("-Mno").is_some_and(|rest| is_harmless(&format!("-M{rest}"))) {
    } else if name.starts_with("-M") && !is_dependency_flag {
        options.warnings.push(format!("{name} is ignored"));
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn pass(options: &mut Options, flags: &[&str]) -> Result<()> {
    options.pass(flags);
    flags.iter().try_for_each(|flag| gnu::note_meaning(options, flag))
}

fn trap(name: &str) -> Option<&'static str> {
    let traps = [
        ("fp", "invalid,zero,overflow"),
        ("inv", "invalid"),
        ("divz", "zero"),
        ("ovf", "overflow"),
        ("unf", "underflow"),
        ("inexact", "inexact"),
        ("denorm", "denormal"),
    ];
    traps.into_iter().find(|(short, _)| *short == name).map(|(_, long)| long)
}

fn processor(options: &mut Options, name: &str) -> Result<()> {
    let name = match name.trim_end_matches("-64") {
        "native" | "host" => "native",
        "px" | "x64" | "p7" | "k8" => "x86-64",
        "skylake" => "skylake-avx512",
        "icelake" => "icelake-server",
        "zen" => "znver1",
        "zen2" => "znver2",
        // Older versions of gfortran know none later, and later processors run its code.
        "zen3" | "zen4" | "zen5" => "znver3",
        "bulldozer" => "bdver1",
        "piledriver" => "bdver2",
        "nehalem" | "sandybridge" | "ivybridge" | "haswell" | "broadwell" | "cascadelake" | "sapphirerapids"
        | "x86-64-v2" | "x86-64-v3" | "x86-64-v4" => name.trim_end_matches("-64"),
        _ if name.starts_with("neoverse") => return pass(options, &[&format!("-mcpu={name}")]),
        _ => {
            options.warnings.push(format!("-tp={name} is ignored: the processor is unknown"));
            return Ok(());
        }
    };
    pass(options, &[&format!("-march={name}")])
}

impl Options {
    pub(super) fn set_gpu_option(&mut self, option: &str) -> Result<()> {
        let name = option.split([':', '=']).next().unwrap_or(option);
        let is_cuda_version = option.trim_start_matches("cuda").starts_with(|c: char| c.is_ascii_digit());
        match option {
            "managed" | "mem:managed" => self.managed = true,
            "nomanaged" | "mem:separate" | "mem:separate:pinnedalloc" => self.managed = false,
            "unified" | "mem:unified" | "mem:unified:managedalloc" | "mem:unified:nomanagedalloc" => {
                self.managed = true;
                self.warnings.push(format!(
                    "-gpu={option} acts as -gpu=mem:managed: only allocatable data is shared with kernels"
                ));
            }
            _ if register_limit(option).is_some() => self.max_registers = register_limit(option),
            _ if apply_gpu_option(&mut self.device, option) => self.gpu_options.push(option.to_owned()),
            _ if HARMLESS_GPU.contains(&name) || is_cuda_version => {}
            _ if architecture(option).is_some() => {
                self.warnings
                    .push(format!("{option} is no longer a target; the code runs on compute capability 7.0 and later"));
            }
            _ => self.warnings.push(format!("the GPU option `{option}` is ignored")),
        }
        Ok(())
    }
}

/// 64 for `maxregcount:64`.
fn register_limit(option: &str) -> Option<u32> {
    option.strip_prefix("maxregcount")?.strip_prefix([':', '='])?.parse().ok()
}

/// 80 for `cc80`, and 30 for the old `cc3x` and `cc3+`.
fn architecture(option: &str) -> Option<u32> {
    let number = option.strip_prefix("cc").or(option.strip_prefix("sm_"))?;
    number.trim_end_matches(['a', 'f']).replace(['x', '+'], "0").parse().ok()
}

/// Applies an option that concerns code generation, and says whether it is one.
pub fn apply_gpu_option(device: &mut cufc_codegen::Options, option: &str) -> bool {
    match option.split_once([':', '=']).unwrap_or((option, "")) {
        ("fastmath" | "nofastmath", "") => device.fast_math = option == "fastmath",
        ("fma" | "nofma", "") => device.fma = option == "fma",
        ("flushz" | "noflushz", "") => device.flush_to_zero = option == "flushz",
        ("lineinfo" | "debug" | "nolineinfo", "") => device.line_info = option != "nolineinfo",
        ("check", "") => device.check = true,
        ("cpu", name) => device.cpu = Some(name.to_owned()),
        _ => match architecture(option).filter(|&number| number >= 70) {
            Some(number) if device.architectures.contains(&number) => {}
            Some(number) => device.architectures.push(number),
            None => return false,
        },
    }
    true
}
