//! What a program may have beyond assignments, DO and IF on numeric arrays in host and device memory.

macro_rules! features {
    ($($(#[$comment:meta])* $variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Feature {
            $($(#[$comment])* $variant,)*
        }

        impl Feature {
            pub const ALL: &[Feature] = &[$(Feature::$variant,)*];
            const NAMES: &[&str] = &[$($name,)*];
        }
    };
}

features! {
    /// Managed and pinned data.
    Managed = "managed",
    ModuleData = "module_data",
    /// Logicals, and integers of one and eight bytes.
    Kinds = "kinds",
    /// `p%x` and `p%v(2)` of arrays.
    Components = "components",
    /// `z%im`.
    ComplexParts = "complex_parts",
    Substrings = "substrings",
    VectorSubscripts = "vector_subscripts",
    Reductions = "reductions",
    /// Those that rearrange or search arrays.
    Intrinsics = "intrinsics",
    Ieee = "ieee",
    /// NaNs, infinities and empty arrays in reductions.
    SpecialValues = "special_values",
    /// Arrays whose bounds are no constants, in device code too.
    Automatic = "automatic",
    Where = "where",
    Associate = "associate",
    Pointers = "pointers",
    /// Inner names that hide outer ones.
    Shadowing = "shadowing",
    ImplicitNames = "implicit_names",
    /// Variables named like intrinsics.
    AwkwardNames = "awkward_names",
    Calls = "calls",
    /// Strided sections for contiguous and explicit-shape dummies.
    Contiguous = "contiguous",
    /// The same for associate names of device data, which gfortran takes to be contiguous.
    PackedAssociates = "packed_associates",
    /// `cudaMemcpy` of sections.
    Memcpy = "memcpy",
    /// Optional dummies, and data or owners of data that are not allocated.
    Absent = "absent",
    SelectRank = "select_rank",
    Functions = "functions",
    /// Function results on the device, pointers too.
    DeviceResults = "device_results",
    KernelLoops = "kernel_loops",
    Kernels = "kernels",
    /// Small host arrays in kernel loops.
    HostArrays = "host_arrays",
    /// Host scalars that a kernel loop sets in part, on some paths, or under another name.
    PartlySet = "partly_set",
    /// Of objects with CUDA components.
    Copies = "copies",
    PolymorphicCopies = "polymorphic_copies",
    /// Dynamic types in device code.
    Dispatch = "dispatch",
    OpenMp = "openmp",
}

impl Feature {
    pub fn parse_list(list: &str) -> Result<Vec<Feature>, String> {
        let parse = |name| match Feature::NAMES.iter().position(|known| *known == name) {
            Some(index) => Ok(Feature::ALL[index]),
            None => Err(format!("`{name}` is none of {}", Feature::NAMES.join(", "))),
        };
        list.split_terminator(',').map(parse).collect()
    }
}
