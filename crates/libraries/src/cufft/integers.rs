//! The sizes and embeddings that Fortran programs give, on either device. nvfortran checks neither their type nor rank.

use cufc_abi::descriptor::{ADDRESS_KIND, Dimension, Header, type_code};

use crate::Ptr;

/// Copies `count` integers from an array, a scalar or a `c_ptr` to `room`, and gives its address. It gives null for
/// each way that a program has of saying that, and for data that is not integer.
#[unsafe(no_mangle)]
extern "C" fn cufc_fft_integers_(given: Ptr<Header>, count: i32, room: &mut [i64; 3]) -> usize {
    let found = room.get_mut(..count as usize).zip(sequence(given));
    let Some((values, Sequence { start, step, bytes })) = found else { return 0 };
    for (index, value) in values.iter_mut().enumerate() {
        let address = start.wrapping_add_signed(index as isize * step);
        // SAFETY: the program gives an integer of this size for each dimension.
        *value = unsafe {
            if bytes == size_of::<i64>() { Ptr::at(address).read() } else { Ptr::<i32>::at(address).read().into() }
        };
    }
    room.as_mut_ptr() as usize
}

struct Sequence {
    start: usize,
    step: isize,
    bytes: usize,
}

fn sequence(descriptor: Ptr<Header>) -> Option<Sequence> {
    // SAFETY: gfortran passes a descriptor, or null for an absent argument.
    let header = (!descriptor.is_null()).then(|| unsafe { descriptor.read() });
    let header =
        header.filter(|own| !own.base.is_null() && matches!(own.type_code, type_code::INTEGER | type_code::UNKNOWN))?;
    let (start, bytes) = (header.base as usize, header.element_bytes);
    let step = if header.rank == 0 {
        bytes as i64
    } else {
        // SAFETY: an array's descriptor has its first dimension after the header.
        unsafe { descriptor.add(1).cast::<Dimension>().read() }.stride * header.span.max(bytes as i64)
    };
    match bytes {
        4 | 8 => Some(Sequence { start, step: step as isize, bytes }),
        // This is how cufc passes a `c_ptr`.
        _ if bytes == usize::from(ADDRESS_KIND) => {
            // SAFETY: the scalar holds the address.
            Some(Sequence { start: unsafe { Ptr::at(start).read() }, step: 4, bytes: 4 }).filter(|ints| ints.start != 0)
        }
        _ => None,
    }
}
