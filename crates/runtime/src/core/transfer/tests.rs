//! Random transfers between all memories, against a model of each memory on the host.

use fastrand::Rng;

use super::*;
use crate::device::on_device;
use crate::testing::{SECTION_ROOM, addresses, random_extents, random_section};

const ELEMENT_SIZES: [usize; 8] = [1, 2, 3, 4, 8, 12, 16, 24];
const BYTES: usize = SECTION_ROOM * 24;

struct Memory {
    storage: Scratch,
    model: Vec<u8>,
}

fn host_section(bytes: &[u8]) -> Section {
    Section::flat(bytes.as_ptr() as usize, bytes.len())
}

impl Memory {
    fn new(random: &mut Rng, allocator: Allocator, bytes: usize) -> Self {
        let mut memory = Self { storage: Scratch::new(allocator, bytes).unwrap(), model: vec![0; bytes] };
        random.fill(&mut memory.model);
        assign(&memory.section(), &host_section(&memory.model)).unwrap();
        memory
    }

    fn section(&self) -> Section {
        Section::flat(self.storage.address(), self.model.len())
    }

    fn matches_model(&self) -> bool {
        let mut actual = vec![0_u8; self.model.len()];
        assign(&Section::flat(actual.as_mut_ptr() as usize, actual.len()), &self.section()).unwrap();
        actual == self.model
    }

    fn element(&mut self, address: usize, bytes: usize) -> &mut [u8] {
        &mut self.model[address - self.storage.address()..][..bytes]
    }
}

#[test]
fn sections_arrive_and_nothing_else_changes() {
    let mut random = Rng::with_seed(5);
    let mut memories: Vec<_> = Allocator::ALL.iter().map(|&kind| Memory::new(&mut random, kind, BYTES)).collect();
    let last_device = backend().device_count() - 1;
    memories.push(on_device(last_device, || Ok(Memory::new(&mut random, Allocator::Device, BYTES))).unwrap());
    for _ in 0..3000 {
        let (target, source) = (random.usize(..memories.len()), random.usize(..memories.len()));
        let (bytes, extents) = (ELEMENT_SIZES[random.usize(..ELEMENT_SIZES.len())], random_extents(&mut random));
        let source_extents = if random.u8(..4) == 0 { &[][..] } else { &extents };
        let to = random_section(&mut random, memories[target].storage.address(), bytes, &extents);
        let from = random_section(&mut random, memories[source].storage.address(), bytes, source_extents);

        assign(&to, &from).unwrap();
        let values: Vec<_> =
            addresses(&from).into_iter().map(|at| memories[source].element(at, bytes).to_vec()).collect();
        for (address, value) in addresses(&to).into_iter().zip(values.iter().cycle()) {
            memories[target].element(address, bytes).copy_from_slice(value);
        }
        assert!(memories[target].matches_model(), "memory {target} from {source}: {to:?} = {from:?}");
    }
}

#[test]
fn large_transfers_and_fills_are_whole() {
    let mut random = Rng::with_seed(6);
    for allocator in [Allocator::Device, Allocator::Managed] {
        let mut memory = Memory::new(&mut random, allocator, (21 << 20) + 13);
        assert!(memory.matches_model());
        for (value, skipped) in [([7_u8; 8], 0), ([1, 2, 3, 4, 1, 2, 3, 4], 8), ([1, 2, 3, 4, 5, 6, 7, 8], 16)] {
            let to = Section::packed(memory.storage.address() + skipped, value.len(), [100_000]);
            assign(&to, &Section::packed(value.as_ptr() as usize, value.len(), [])).unwrap();
            memory.element(to.base, to.bytes()).chunks_mut(value.len()).for_each(|place| place.copy_from_slice(&value));
            assert!(memory.matches_model());
        }
    }
}
