//! Blocks find their way back to their allocators.

use super::*;
use crate::core::migrate::reallocate;

fn object(slot: &mut usize) -> Object {
    // SAFETY: a scalar allocatable is a bare address, and each test keeps its slots alive.
    unsafe { Object::new(std::ptr::from_mut(slot).cast()) }
}

fn is_live(address: usize) -> bool {
    lock(&REGISTRY).block(address).is_some_and(|block| block.role == Role::Saved)
}

#[test]
fn every_byte_of_a_block_has_its_kind() {
    for allocator in Allocator::ALL {
        for bytes in [0, 1, 1000, 3 << 20] {
            let address = allocate(allocator, bytes, Role::Scratch, Site::NONE).unwrap();
            assert_eq!([kind(address), kind(address + bytes.saturating_sub(1))], [allocator; 2]);
            let grown = reallocate(address, bytes + 5000).unwrap();
            assert_eq!(kind(grown + bytes), allocator);
            free(grown);
        }
    }
}

#[test]
fn too_much_is_an_error() {
    for allocator in Allocator::ALL {
        assert_eq!(allocate(allocator, 1 << 55, Role::Scratch, Site::NONE).unwrap_err().code, Code::OUT_OF_MEMORY);
    }
}

#[test]
fn only_the_owner_of_a_whole_block_frees_it() {
    let address = allocate(Allocator::Device, 7777, Role::Saved, Site::NONE).unwrap();
    let [mut owner, mut borrower, mut interior] = [address, address, address + 8];
    lend(object(&mut borrower), address);
    deallocate(object(&mut borrower), Site::NONE).unwrap();
    lend(object(&mut borrower), address);
    free(address);
    assert!(deallocate(object(&mut interior), Site::NONE).is_err());
    assert!(is_live(address));

    deallocate(object(&mut owner), Site::NONE).unwrap();
    assert!(!is_live(address));
    assert!(deallocate(object(&mut owner), Site::NONE).is_err());
}
