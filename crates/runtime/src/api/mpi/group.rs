//! The ranks that a collective call has a block of its buffer for, and this rank's part in it.

use super::library::{Abi, Word, int, out, pmpi};

/// Each holds the program's communicator.
#[derive(Clone, Copy)]
pub enum Group {
    /// Its ranks, or those of the other side if it is an intercommunicator.
    Peers(Word),
    /// The ranks of this side.
    Local(Word),
    /// The neighbours in its topology that this rank receives from, or sends to.
    Sources(Word),
    Targets(Word),
}

/// The ranks at which a buffer of a call with a root is used.
#[derive(Clone, Copy)]
pub enum Party {
    Root,
    /// Those that the root sends to or receives from, which may include itself.
    Members,
    MembersButRoot,
}

/// Asks a communicator for a number.
macro_rules! ask {
    ($name:ident($($argument:expr),*)) => {{
        let mut answer = 0_i32;
        // SAFETY: the communicator is the program's, and the answer has its place.
        unsafe { pmpi!($name($($argument,)* out(&mut answer))) };
        answer
    }};
}

pub fn rank(communicator: Word) -> i32 {
    ask!(Comm_rank(communicator))
}

fn is_inter(communicator: Word) -> bool {
    ask!(Comm_test_inter(communicator)) != 0
}

impl Party {
    pub fn includes_this_rank(self, abi: &Abi, root: Word, communicator: Word) -> bool {
        let (is_root, is_member) = match is_inter(communicator) {
            true => (int(root) == abi.root, int(root) >= 0),
            false => (int(root) == rank(communicator), true),
        };
        match self {
            Self::Root => is_root,
            Self::Members => is_member,
            Self::MembersButRoot => is_member && !is_root,
        }
    }
}

impl Group {
    /// The indices of the blocks that are used. Those of neighbours beyond the edge of a grid are not.
    pub fn blocks(self, abi: &Abi) -> Vec<usize> {
        let count = match self {
            Self::Peers(communicator) if is_inter(communicator) => ask!(Comm_remote_size(communicator)),
            Self::Peers(communicator) | Self::Local(communicator) => ask!(Comm_size(communicator)),
            Self::Sources(communicator) | Self::Targets(communicator) => match ask!(Topo_test(communicator)) {
                topology if topology == abi.cartesian => return neighbours_in_grid(abi, communicator),
                topology if topology == abi.graph => {
                    ask!(Graph_neighbors_count(communicator, rank(communicator) as Word))
                }
                _ => {
                    let (mut sources, mut targets) = (0_i32, 0_i32);
                    let _is_weighted =
                        ask!(Dist_graph_neighbors_count(communicator, out(&mut sources), out(&mut targets)));
                    if matches!(self, Self::Sources(_)) { sources } else { targets }
                }
            },
        };
        (0..count.max(0) as usize).collect()
    }
}

fn neighbours_in_grid(abi: &Abi, communicator: Word) -> Vec<usize> {
    let mut neighbours = Vec::new();
    for dimension in 0..ask!(Cartdim_get(communicator)) {
        let mut below = 0_i32;
        let above = ask!(Cart_shift(communicator, dimension as Word, 1, out(&mut below)));
        neighbours.extend([below, above]);
    }
    (0..neighbours.len()).filter(|&index| neighbours[index] != abi.proc_null).collect()
}
