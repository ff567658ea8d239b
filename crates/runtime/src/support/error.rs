//! CUDA's error codes, and failures that carry one.

use std::fmt;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// A `cudaError_t`. The driver's codes have the same numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Code(pub i32);

macro_rules! codes {
    ($($number:literal $(= $constant:ident)?, $name:literal, $text:literal;)*) => {
        impl Code {
            $($(pub const $constant: Self = Self($number);)?)*
        }

        /// The number, name and description of each code.
        pub const CODES: &[(i32, &str, &str)] = &[$(($number, $name, $text)),*];
    };
}

codes! {
    0 = SUCCESS, "cudaSuccess", "no error";
    1 = INVALID_VALUE, "cudaErrorInvalidValue", "invalid argument";
    2 = OUT_OF_MEMORY, "cudaErrorMemoryAllocation", "out of memory";
    3, "cudaErrorInitializationError", "initialization error";
    4, "cudaErrorCudartUnloading", "driver shutting down";
    9 = INVALID_CONFIGURATION, "cudaErrorInvalidConfiguration", "invalid configuration argument";
    12 = INVALID_PITCH, "cudaErrorInvalidPitchValue", "invalid pitch argument";
    13 = INVALID_SYMBOL, "cudaErrorInvalidSymbol", "invalid device symbol";
    17, "cudaErrorInvalidDevicePointer", "invalid device pointer";
    21 = INVALID_DIRECTION, "cudaErrorInvalidMemcpyDirection", "invalid copy direction for memcpy";
    34, "cudaErrorStubLibrary", "CUDA driver is a stub library";
    35, "cudaErrorInsufficientDriver", "CUDA driver version is insufficient for CUDA runtime version";
    46, "cudaErrorDevicesUnavailable", "CUDA-capable device(s) is/are busy or unavailable";
    98 = INVALID_FUNCTION, "cudaErrorInvalidDeviceFunction", "invalid device function";
    100, "cudaErrorNoDevice", "no CUDA-capable device is detected";
    101 = INVALID_DEVICE, "cudaErrorInvalidDevice", "invalid device ordinal";
    200, "cudaErrorInvalidKernelImage", "device kernel image is invalid";
    201, "cudaErrorDeviceUninitialized", "invalid device context";
    209 = NO_KERNEL_IMAGE, "cudaErrorNoKernelImageForDevice",
        "no kernel image is available for execution on the device";
    214, "cudaErrorECCUncorrectable", "uncorrectable ECC error encountered";
    215 = UNSUPPORTED_LIMIT, "cudaErrorUnsupportedLimit", "limit is not supported on this architecture";
    217, "cudaErrorPeerAccessUnsupported", "peer access is not supported between these two devices";
    218, "cudaErrorInvalidPtx", "a PTX JIT compilation failed";
    221, "cudaErrorJitCompilerNotFound", "PTX JIT compiler library not found";
    222 = UNSUPPORTED_PTX, "cudaErrorUnsupportedPtxVersion", "the provided PTX was compiled with an unsupported toolchain";
    304, "cudaErrorOperatingSystem", "OS call failed or operation not supported on this OS";
    400 = INVALID_HANDLE, "cudaErrorInvalidResourceHandle", "invalid resource handle";
    500, "cudaErrorSymbolNotFound", "named symbol not found";
    600 = NOT_READY, "cudaErrorNotReady", "device not ready";
    700 = ILLEGAL_ADDRESS, "cudaErrorIllegalAddress", "an illegal memory access was encountered";
    701, "cudaErrorLaunchOutOfResources", "too many resources requested for launch";
    702, "cudaErrorLaunchTimeout", "the launch timed out and was terminated";
    704 = PEER_ALREADY_ENABLED, "cudaErrorPeerAccessAlreadyEnabled", "peer access is already enabled";
    705 = PEER_NOT_ENABLED, "cudaErrorPeerAccessNotEnabled", "peer access has not been enabled";
    708, "cudaErrorSetOnActiveProcess", "cannot set while device is active in this process";
    710, "cudaErrorAssert", "device-side assert triggered";
    712 = ALREADY_REGISTERED, "cudaErrorHostMemoryAlreadyRegistered",
        "part or all of the requested memory range is already mapped";
    713 = NOT_REGISTERED, "cudaErrorHostMemoryNotRegistered",
        "pointer does not correspond to a registered memory region";
    714, "cudaErrorHardwareStackError", "hardware stack error";
    715 = ILLEGAL_INSTRUCTION, "cudaErrorIllegalInstruction", "an illegal instruction was encountered";
    716, "cudaErrorMisalignedAddress", "misaligned address";
    717, "cudaErrorInvalidAddressSpace", "operation not supported on global/shared address space";
    718, "cudaErrorInvalidPc", "invalid program counter";
    719 = LAUNCH_FAILURE, "cudaErrorLaunchFailure", "unspecified launch failure";
    720 = COOPERATIVE_TOO_LARGE, "cudaErrorCooperativeLaunchTooLarge", "too many blocks in cooperative launch";
    800, "cudaErrorNotPermitted", "operation not permitted";
    801, "cudaErrorNotSupported", "operation not supported";
    803, "cudaErrorSystemDriverMismatch", "system has unsupported display driver / cuda driver combination";
    804, "cudaErrorCompatNotSupportedOnDevice", "forward compatibility was attempted on non supported HW";
    999, "cudaErrorUnknown", "unknown error";
}

const UNRECOGNISED: &str = "unrecognized error code";

impl Code {
    pub fn name(self) -> &'static str {
        CODES.iter().find(|code| code.0 == self.0).map_or(UNRECOGNISED, |code| code.1)
    }

    pub fn text(self) -> &'static str {
        CODES.iter().find(|code| code.0 == self.0).map_or(UNRECOGNISED, |code| code.2)
    }

    /// Whether this is a kernel's fault, after which the device does no more work.
    pub fn is_sticky(self) -> bool {
        matches!(self.0, 214 | 700 | 702 | 710 | 714..=719)
    }

    /// A failure with an explanation, which messages show in place of the code's description.
    pub fn because(self, explanation: impl Into<String>) -> Error {
        Error { code: self, explanation: Some(explanation.into()) }
    }

    /// Fails with this code unless `condition` holds.
    pub fn unless(self, condition: bool) -> Result {
        if condition { Ok(()) } else { Err(self.into()) }
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    pub explanation: Option<String>,
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self { code, explanation: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.explanation.as_deref().unwrap_or(self.code.text()))
    }
}

/// A mistake in the program's request.
pub fn invalid<T>(explanation: impl Into<String>) -> Result<T> {
    Err(Code::INVALID_VALUE.because(explanation))
}
