//! Choosing devices, asking about them, and their settings.

use super::{call, ordinal, query, size, streams, wait};
use crate::core::{memory, order, resources, status, variables};
use crate::device::backend;
use crate::device::backend::Setting;
use crate::support::error::{Code, Result};
use crate::support::fortran::assign_text;

/// The components of `cudaDeviceProp` that are 8-byte integers, after `totalGlobalMem`, with their device attributes.
pub(super) const WIDE_PROPERTIES: [(&str, i32); 8] = [
    ("sharedMemPerBlock", 8),
    ("memPitch", 11),
    ("totalConstMem", 9),
    ("textureAlignment", 14),
    ("surfaceAlignment", 30),
    ("sharedMemPerMultiprocessor", 81),
    ("sharedMemPerBlockOptin", 97),
    ("reservedSharedMemPerBlock", 111),
];

/// Those that are 4-byte integers. An array is listed once for each element.
#[rustfmt::skip]
pub(super) const PROPERTIES: [(&str, i32); 52] = [
    ("maxThreadsDim", 2), ("maxThreadsDim", 3), ("maxThreadsDim", 4),
    ("maxGridSize", 5), ("maxGridSize", 6), ("maxGridSize", 7),
    ("regsPerBlock", 12), ("warpSize", 10), ("maxThreadsPerBlock", 1), ("clockRate", 13), ("major", 75), ("minor", 76),
    ("deviceOverlap", 15), ("multiProcessorCount", 16), ("kernelExecTimeoutEnabled", 17), ("integrated", 18),
    ("canMapHostMemory", 19), ("computeMode", 20), ("concurrentKernels", 31), ("ECCEnabled", 32), ("pciBusID", 33),
    ("pciDeviceID", 34), ("pciDomainID", 50), ("tccDriver", 35), ("asyncEngineCount", 40), ("unifiedAddressing", 41),
    ("memoryClockRate", 36), ("memoryBusWidth", 37), ("l2CacheSize", 38), ("persistingL2CacheMaxSize", 108),
    ("maxThreadsPerMultiProcessor", 39), ("streamPrioritiesSupported", 78), ("globalL1CacheSupported", 79),
    ("localL1CacheSupported", 80), ("regsPerMultiprocessor", 82), ("managedMemory", 83), ("isMultiGpuBoard", 84),
    ("multiGpuBoardGroupID", 85), ("hostNativeAtomicSupported", 86), ("singleToDoublePrecisionPerfRatio", 87),
    ("pageableMemoryAccess", 88), ("concurrentManagedAccess", 89), ("computePreemptionSupported", 90),
    ("canUseHostPointerForRegisteredMem", 91), ("cooperativeLaunch", 95), ("cooperativeMultiDeviceLaunch", 96),
    ("pageableMemoryAccessUsesHostPageTables", 100), ("directManagedMemAccessFromHost", 101),
    ("maxBlocksPerMultiProcessor", 106), ("accessPolicyMaxWindowSize", 109), ("hostRegisterSupported", 99),
    ("memoryPoolsSupported", 115),
];

/// `type(cudaDeviceProp)`.
#[repr(C)]
struct Properties {
    name: [u8; 256],
    total_memory: usize,
    wide: [i64; WIDE_PROPERTIES.len()],
    narrow: [i32; PROPERTIES.len()],
}

#[unsafe(no_mangle)]
extern "C" fn cufc_device_properties_(properties: &mut Properties, device: i32) -> Code {
    call(|| {
        let device = ordinal(device)?;
        assign_text(&mut properties.name, &backend().device_name(device)?);
        properties.total_memory = backend().total_memory(device)?;
        // A driver that does not know an attribute does not have the feature.
        let value = |(_, attribute)| backend().device_attribute(device, attribute).unwrap_or(0);
        properties.wide = WIDE_PROPERTIES.map(value).map(i64::from);
        properties.narrow = PROPERTIES.map(value);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_device_attribute(value: &mut i32, attribute: i32, device: i32) -> Code {
    query(value, || backend().device_attribute(ordinal(device)?, attribute))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_device_count(count: &mut i32) -> Code {
    query(count, || Ok(backend().device_count() as i32))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_get_device(device: &mut i32) -> Code {
    query(device, || Ok(backend().device() as i32))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_set_device(device: i32) -> Code {
    call(|| {
        let device = ordinal(device)?;
        if device != backend().device() {
            order::pay_owed_wait()?;
        }
        backend().set_device(device).and_then(|()| variables::rebind())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_device_synchronize() -> Code {
    wait(order::synchronise)
}

/// The context stays, since Fortran's variables outlive the reset and their clean-up needs it.
#[unsafe(no_mangle)]
pub extern "C" fn cufc_device_reset() -> Code {
    call(|| {
        order::synchronise()?;
        resources::reset().into_iter().for_each(streams::forget);
        memory::reset();
        status::clear_last_error();
        variables::restore()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_profiler_start() -> Code {
    call(|| backend().switch_profiler(true))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_profiler_stop() -> Code {
    call(|| backend().switch_profiler(false))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_cuda_version(version: &mut i32) -> Code {
    query(version, || backend().version())
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_memory_info(free: &mut usize, total: &mut usize) -> Code {
    call(|| {
        *total = backend().total_memory(backend().device())?;
        *free = (backend().free_memory()? + memory::reclaimable_bytes()).min(*total);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_get_limit(value: &mut usize, limit: i32) -> Code {
    query(value, || backend().setting(Setting::Limit(limit)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_set_limit(limit: i32, value: i64) -> Code {
    call(|| resources::change_setting(Setting::Limit(limit), size(value)?))
}

fn read(setting: Setting) -> Result<i32> {
    backend().setting(setting).map(|value| value as i32)
}

fn change(setting: Setting, value: i32, most: i32) -> Result {
    Code::INVALID_VALUE.unless(value <= most)?;
    resources::change_setting(setting, size(value.into())?)
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_get_cache_config(config: &mut i32) -> Code {
    query(config, || read(Setting::CacheConfig))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_set_cache_config(config: i32) -> Code {
    call(|| change(Setting::CacheConfig, config, 3))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_get_bank_size(config: &mut i32) -> Code {
    query(config, || read(Setting::SharedBankSize))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_set_bank_size(config: i32) -> Code {
    call(|| change(Setting::SharedBankSize, config, 2))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_get_device_flags(flags: &mut i32) -> Code {
    query(flags, || read(Setting::Flags))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_set_device_flags(flags: i32) -> Code {
    call(|| change(Setting::Flags, flags, 0xff))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_can_access_peer(can: &mut i32, device: i32, peer: i32) -> Code {
    query(can, || backend().can_access_peer(ordinal(device)?, ordinal(peer)?).map(i32::from))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_enable_peer_access(peer: i32, flags: i32) -> Code {
    call(|| Code::INVALID_VALUE.unless(flags == 0).and_then(|()| backend().set_peer_access(ordinal(peer)?, true)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cufc_disable_peer_access(peer: i32) -> Code {
    call(|| backend().set_peer_access(ordinal(peer)?, false))
}
