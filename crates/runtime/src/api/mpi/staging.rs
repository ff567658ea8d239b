//! The staging for one call of MPI: which of its buffers need mirrors, and what each covers.

use cufc_abi::Allocator;

use super::group::{self, Group, Party};
use super::layout;
use super::library::{self, Abi, Word, abi, int};
use super::mirror::{self, Access, Mirror};
use crate::core::memory;
use crate::device::backend::started;
use crate::support::error::{Result, invalid};
use crate::support::section::Section;
use crate::support::settings::settings;
use crate::support::{instances, report};

/// `MPI_BOTTOM`, with which the datatype holds the addresses.
const BOTTOM: Word = 0;

/// What a buffer holds. The words are MPI's own arguments: counts, displacements and datatypes, or arrays of them.
#[derive(Clone, Copy)]
pub enum Contents {
    One(Word, Word),
    /// So many bytes, as a count or as an `MPI_Aint`.
    Bytes(Word),
    ManyBytes(Word),
    /// So many for each rank.
    Each(Group, Word, Word),
    /// A count and a displacement for each rank.
    Varied(Group, Word, Word, Word),
    /// A count, a displacement in bytes and a datatype for each rank.
    Mixed(Group, Word, Word, Word),
    /// The sum of the counts of a communicator's ranks, and this rank's count.
    Sum(Word, Word, Word),
    Own(Word, Word, Word),
}

pub struct Call {
    name: &'static str,
    /// Whether it is a `_c` function, whose counts and displacements have 64 bits.
    is_large: bool,
    mirrors: Vec<Mirror>,
}

impl Call {
    pub fn new(name: &'static str, is_large: bool) -> Self {
        Self { name, is_large, mirrors: Vec::new() }
    }

    pub fn is_staged(&self) -> bool {
        !self.mirrors.is_empty()
    }

    fn fail(&self, reason: impl std::fmt::Display) -> ! {
        report::fatal(format_args!("MPI_{} cannot use its buffer in device memory: {reason}", self.name))
    }

    /// The library's constants, if a buffer may need staging. Most calls go no further than this.
    fn suspect(&self, buffer: Word) -> Option<&'static Abi> {
        let device = started()?;
        if buffer != BOTTOM && memory::kind(buffer) != Allocator::Device {
            return None;
        }
        let is_gpu = device.prepare_for_libraries().unwrap_or(true);
        if !settings().mpi_staging.unwrap_or_else(|| !is_gpu || !library::is_cuda_aware()) {
            return None;
        }
        if abi().is_none() && buffer != BOTTOM {
            self.fail(
                "this MPI does not say that it is CUDA-aware, and cufc stages only for Open MPI and MPICH\n  \
                 hint: if it is CUDA-aware, set CUFC_MPI_STAGING=0",
            );
        }
        abi()
    }

    /// Stops the program if this call, which cufc cannot stage, has been given device memory.
    pub fn refuse(&self, buffer: Word, contents: Contents) {
        if self.suspect(buffer).is_some_and(|abi| !self.device_sections(abi, buffer, contents).is_empty()) {
            self.fail(
                "this MPI is not CUDA-aware, and cufc does not stage this call\n  \
                 hint: copy the data to the host first, or use managed memory",
            );
        }
    }

    /// Points `buffer` at a mirror, if it has data in device memory.
    pub fn stage(&mut self, buffer: &mut Word, contents: Contents, access: Access) {
        self.stage_if(|_| true, buffer, contents, access);
    }

    /// For a message to or from a rank, which may be `MPI_PROC_NULL`.
    pub fn stage_for(&mut self, peer: Word, buffer: &mut Word, contents: Contents, access: Access) {
        self.stage_if(|abi| int(peer) != abi.proc_null, buffer, contents, access);
    }

    /// For a buffer of a call with a root, which some ranks ignore.
    pub fn stage_at(
        &mut self,
        (party, root, communicator): (Party, Word, Word),
        buffer: &mut Word,
        contents: Contents,
        access: Access,
    ) {
        self.stage_if(|abi| party.includes_this_rank(abi, root, communicator), buffer, contents, access);
    }

    pub fn stage_if(
        &mut self,
        is_used: impl FnOnce(&Abi) -> bool,
        buffer: &mut Word,
        contents: Contents,
        access: Access,
    ) {
        *buffer = instances::current(*buffer);
        let Some(abi) = self.suspect(*buffer) else { return };
        let sections = if is_used(abi) { self.device_sections(abi, *buffer, contents) } else { Vec::new() };
        if !sections.is_empty() {
            let mirror = Mirror::new(sections, access).unwrap_or_else(|error| self.fail(error));
            *buffer = mirror.host_address(*buffer);
            self.mirrors.push(mirror);
        }
    }

    /// All the data of a buffer, or nothing if none of it is on the device.
    fn device_sections(&self, abi: &Abi, buffer: Word, contents: Contents) -> Vec<Section> {
        let checked = self.sections(abi, buffer, contents).and_then(|sections| {
            let is_hosts = |section: &Section| buffer == BOTTOM && memory::kind(section.base) != Allocator::Device;
            if sections.iter().all(is_hosts) {
                Ok(Vec::new())
            } else if sections.iter().all(|section| mirror::fits_device_array(section) || is_hosts(section)) {
                Ok(sections)
            } else {
                invalid("the count and datatype reach outside the array")
            }
        });
        checked.unwrap_or_else(|error| self.fail(error))
    }

    fn sections(&self, abi: &Abi, buffer: Word, contents: Contents) -> Result<Vec<Section>> {
        let number = |word: Word| if self.is_large { word as isize } else { int(word) as isize };
        // SAFETY: MPI requires these arrays to have an entry for each rank.
        let read = |list: Word, index: usize, is_wide: bool| unsafe {
            if is_wide {
                (list as *const isize).add(index).read()
            } else {
                (list as *const i32).add(index).read() as isize
            }
        };
        let entry = |list: Word, index: usize| read(list, index, self.is_large);
        let mut sections = Vec::new();
        // A datatype is not looked at unless there are elements of it, since it may be null then.
        let mut add = |start: Word, skipped: isize, count: isize, datatype: Word| -> Result {
            if count > 0 {
                let layout = layout::of(abi, datatype)?;
                sections.extend(
                    layout.sections(start.wrapping_add_signed(skipped.wrapping_mul(layout.extent)), count as usize),
                );
            }
            Ok(())
        };
        match contents {
            Contents::One(count, datatype) => add(buffer, 0, number(count), datatype)?,
            Contents::Bytes(count) => add(buffer, 0, number(count), abi.byte)?,
            Contents::ManyBytes(count) => add(buffer, 0, count as isize, abi.byte)?,
            Contents::Each(group, count, datatype) => {
                for run in group.blocks(abi).chunk_by(|block, next| block + 1 == *next) {
                    add(buffer, run[0] as isize * number(count), run.len() as isize * number(count), datatype)?;
                }
            }
            Contents::Varied(group, counts, places, datatype) => {
                for block in group.blocks(abi) {
                    add(buffer, entry(places, block), entry(counts, block), datatype)?;
                }
            }
            Contents::Mixed(group, counts, places, datatypes) => {
                let has_wide_places = self.is_large || !matches!(group, Group::Peers(_));
                for block in group.blocks(abi) {
                    let start = buffer.wrapping_add_signed(read(places, block, has_wide_places));
                    // SAFETY: as for the other arrays.
                    add(start, 0, entry(counts, block), unsafe { abi.handle_at(datatypes, block) })?;
                }
            }
            Contents::Sum(communicator, counts, datatype) => {
                let blocks = Group::Local(communicator).blocks(abi);
                add(buffer, 0, blocks.into_iter().map(|block| entry(counts, block)).sum(), datatype)?;
            }
            Contents::Own(communicator, counts, datatype) => {
                add(buffer, 0, entry(counts, group::rank(communicator) as usize), datatype)?;
            }
        }
        Ok(sections)
    }

    /// Stops the program if a buffer that is needed after the call has returned will be gone by then.
    pub fn require_lasting_buffers(&self, is_loaded: bool) {
        if self.mirrors.iter().any(|mirror| mirror.is_of_temporary() && (mirror.is_written() || !is_loaded)) {
            self.fail(
                "it is a copy of a strided section, and is gone before the request completes\n  \
                 hint: pass the first element with a datatype such as MPI_Type_vector, or a contiguous array",
            );
        }
    }

    /// Fetches what MPI is to read.
    pub fn load(&self) {
        self.mirrors.iter().try_for_each(Mirror::load).unwrap_or_else(|error| self.fail(error));
    }

    /// Copies what MPI has written to the device.
    pub fn store(&self, has_succeeded: bool) {
        self.mirrors.iter().try_for_each(|mirror| mirror.store(has_succeeded)).unwrap_or_else(|error| self.fail(error));
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.mirrors.drain(..).for_each(Mirror::release);
    }
}
