//! Lets an Open MPI that is not CUDA-aware take device buffers, by staging them through host memory.
//!
//! `mpif.h`, `mpi` and `mpi_f08` all end in the C functions `PMPI_*`. When the driver links a program that uses MPI,
//! it makes each `cufc_interposed_PMPI_*` of `calls` stand in for one of those. Device buffers are told by their
//! address, since wrappers hide the attribute. Each is replaced by a mirror on the host with the same layout, and only
//! the bytes that its datatype covers are copied, in order with the default stream.

mod calls;
mod layout;
mod library;
mod requests;

use cufc_abi::Allocator;

use self::library::{Word, int};
use crate::core::memory::{self, Scratch};
use crate::core::transfer;
use crate::device::backend;
use crate::support::error::{Result, invalid};
use crate::support::report;
use crate::support::section::{Axis, Section};
use crate::support::settings::settings;

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
    /// Also for a receive, which may get less than it has room for.
    Update,
}

/// How many elements a buffer has, and where. The words are MPI's own arguments.
#[derive(Clone, Copy)]
enum Counts {
    One(Word),
    /// So many for each rank.
    Each(Word),
    /// Arrays of counts and of displacements, with an entry for each rank.
    Varied(Word, Word),
    /// The sum of an array of counts.
    Sum(Word),
    /// This rank's entry of an array of counts.
    Own(Word),
}

/// A host copy of a device buffer.
struct Mirror {
    storage: Scratch,
    /// The lowest device address, which the start of `storage` stands for.
    lowest: usize,
    sections: Vec<Section>,
    access: Access,
}

impl Mirror {
    fn host_address(&self, device: usize) -> usize {
        device.wrapping_sub(self.lowest).wrapping_add(self.storage.address())
    }

    fn copy(&self, to_device: bool) -> Result {
        self.sections.iter().try_for_each(|device| {
            let host = Section { base: self.host_address(device.base), ..device.clone() };
            if to_device { transfer::assign(device, &host) } else { transfer::assign(&host, device) }
        })
    }
}

/// The staging for one call of MPI.
struct Call {
    name: &'static str,
    /// The communicator, if the call is a collective one.
    group: Option<Word>,
    mirrors: Vec<Mirror>,
}

impl Call {
    fn new(name: &'static str) -> Self {
        Self { name, group: None, mirrors: Vec::new() }
    }

    fn fail(&self, reason: impl std::fmt::Display) -> ! {
        report::fatal(format_args!("MPI_{} cannot use its buffer in device memory: {reason}", self.name))
    }

    /// Stops the program if this call, which cufc cannot stage, has been given device memory.
    fn refuse(&self, buffer: Word) {
        if needs_staging(buffer) {
            self.fail("this MPI is not CUDA-aware, and cufc does not stage this call; copy the data to the host first");
        }
    }

    /// Points `buffer` at a mirror, if it is in device memory.
    fn stage(&mut self, buffer: &mut Word, datatype: Word, counts: Counts, access: Access) {
        // With MPI_BOTTOM, the datatype holds the address.
        let first = if *buffer == 0 { library::first_byte(datatype) } else { *buffer };
        if !needs_staging(first) {
            return;
        }
        match self.mirror(*buffer, datatype, counts, access) {
            Ok(Some(mirror)) => {
                *buffer = mirror.host_address(*buffer);
                self.mirrors.push(mirror);
            }
            Ok(None) => {}
            Err(error) => self.fail(error),
        }
    }

    /// As [`Call::stage`], for a buffer that only the root of a collective call uses.
    fn stage_at(&mut self, root: Word, buffer: &mut Word, datatype: Word, counts: Counts, access: Access) {
        if needs_staging(*buffer) && self.place_in_group().0 == int(root) as usize {
            self.stage(buffer, datatype, counts, access);
        }
    }

    /// This rank, and the number of ranks.
    fn place_in_group(&self) -> (usize, usize) {
        let place = self.group.map_or(Some((0, 1)), library::place_in_group);
        place.unwrap_or_else(|| self.fail("cufc does not stage collective calls on an intercommunicator"))
    }

    /// The displacement and count of each block of elements.
    fn blocks(&self, counts: Counts) -> Vec<(isize, usize)> {
        let (rank, ranks) = self.place_in_group();
        let count = |number: i32| usize::try_from(number).unwrap_or(0);
        // SAFETY: MPI requires these arrays to have an entry for each rank.
        let array = |address: Word| unsafe { std::slice::from_raw_parts(address as *const i32, ranks) };
        match counts {
            Counts::One(number) => vec![(0, count(int(number)))],
            Counts::Each(number) => vec![(0, count(int(number)) * ranks)],
            Counts::Sum(numbers) => vec![(0, array(numbers).iter().map(|&number| count(number)).sum())],
            Counts::Own(numbers) => vec![(0, count(array(numbers)[rank]))],
            Counts::Varied(numbers, places) => array(places)
                .iter()
                .zip(array(numbers))
                .map(|(&place, &number)| (place as isize, count(number)))
                .collect(),
        }
    }

    fn mirror(&self, buffer: Word, datatype: Word, counts: Counts, access: Access) -> Result<Option<Mirror>> {
        let blocks: Vec<_> = self.blocks(counts).into_iter().filter(|&(_, count)| count != 0).collect();
        if blocks.is_empty() {
            return Ok(None);
        }
        let layout = layout::of(datatype)?;
        let mut sections = Vec::new();
        for (displacement, count) in blocks {
            let start = buffer.wrapping_add_signed(displacement.wrapping_mul(layout.extent));
            sections.extend(layout.pieces.iter().map(|piece| {
                let axes = piece.axes.iter().copied().chain([Axis { extent: count, stride: layout.extent }]).collect();
                Section { base: start.wrapping_add(piece.base), element_bytes: piece.element_bytes, axes }
            }));
        }
        let span = sections.iter().map(Section::span).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let Some(span) = span else { return Ok(None) };
        let location = memory::locate(span.start);
        if !location.place.is_device() || location.end.is_some_and(|end| span.end > end) {
            return invalid("the count and datatype reach outside the array");
        }
        // Pinning would commit the gaps too, which for a face of a large array is nearly all of it.
        let allocator =
            if sections.iter().all(Section::is_contiguous) { Allocator::Pinned } else { Allocator::Default };
        let mirror = Mirror { storage: Scratch::new(allocator, span.len())?, lowest: span.start, sections, access };
        if access != Access::Write {
            mirror.copy(false)?;
        }
        Ok(Some(mirror))
    }

    /// Copies what MPI wrote to the device.
    fn finish(mut self) {
        for mirror in std::mem::take(&mut self.mirrors) {
            if mirror.access != Access::Read {
                mirror.copy(true).unwrap_or_else(|error| self.fail(error));
            }
            mirror.storage.release_idle();
        }
    }
}

fn needs_staging(address: Word) -> bool {
    if !library::is_open_mpi() || memory::kind(address) != Allocator::Device {
        return false;
    }
    let is_cpu_device = backend().traits().reaches_pageable;
    settings().mpi_staging.unwrap_or_else(|| is_cpu_device || !library::is_cuda_aware())
}
