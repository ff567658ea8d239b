//! The stand-ins for MPI's functions, each with what it does to its buffers.

use super::group::Group::{Local, Peers, Sources, Targets};
use super::group::Party::{Members, MembersButRoot, Root};
use super::layout;
use super::library::{Word, abi, address_of, call_at, int};
use super::mirror::Access::{self, Read, Update, Write};
use super::requests::{self, State};
use super::staging::Call;
use super::staging::Contents::{Bytes, Each, ManyBytes, Mixed, One, Own, Sum, Varied};

/// Defines the stand-ins for `MPI_name` and `PMPI_name`, with each of the suffixes. Their caller makes the promises
/// that MPI asks for. In the body, `$next` is the address of the hidden function.
macro_rules! stand_in {
    ($name:ident [$($suffix:literal),*] $arguments:tt |$next:ident, $is_large:pat_param| $body:block) => {
        const _: () = {
            stand_in!(@body $arguments $next $is_large, $body);
            $(stand_in!(@export "MPI_" $name $suffix $arguments);)*
            $(stand_in!(@export "PMPI_" $name $suffix $arguments);)*
        };
    };
    (@body ($($argument:ident),*) $next:ident $is_large:pat_param, $body:block) => {
        #[allow(unused_mut, clippy::too_many_arguments)]
        unsafe fn body($next: usize, $is_large: bool, $(mut $argument: Word),*) -> i32 $body
    };
    (@export $prefix:literal $name:ident $suffix:literal ($($argument:ident),*)) => {
        const _: () = {
            #[unsafe(export_name = concat!("cufc_interposed_", $prefix, stringify!($name), $suffix))]
            unsafe extern "C" fn stand_in($($argument: Word),*) -> i32 {
                let next = address_of!($prefix, stringify!($name), $suffix);
                // SAFETY: the caller's promises.
                let status = unsafe { body(next, !$suffix.is_empty(), $($argument),*) };
                requests::finish_orphans();
                status
            }
        };
    };
}

/// Each rule is `[form Name, ...] (arguments) { staging }`, where `$call` names the [`Call`]. The form says what
/// arguments follow these, and when the mirrors are loaded and stored.
macro_rules! staged {
    ($call:ident: $([$($form:ident $name:ident),+] $arguments:tt $staging:block)*) => {
        $($(staged!(@$form $call $name $arguments $staging);)+)*
    };
    (@with_status $call:ident $name:ident ($($argument:ident),*) $staging:block) => {
        staged!(@blocking $call $name ($($argument,)* status) $staging);
    };
    (@nonblocking $call:ident $name:ident ($($argument:ident),*) $staging:block) => {
        staged!(@request Once $call $name ($($argument),*) $staging);
    };
    (@persistent $call:ident $name:ident ($($argument:ident),*) $staging:block) => {
        staged!(@request Inactive $call $name ($($argument),*) $staging);
    };
    (@with_info $call:ident $name:ident ($($argument:ident),*) $staging:block) => {
        staged!(@request Inactive $call $name ($($argument,)* info) $staging);
    };
    (@blocking $call:ident $name:ident ($($argument:ident),*) $staging:block) => {
        stand_in!($name ["", "_c"] ($($argument),*) |next, is_large| {
            let mut $call = Call::new(stringify!($name), is_large);
            $staging
            $call.load();
            // SAFETY: the arguments are the caller's, with mirrors of the same layout in place of buffers.
            let status = unsafe { call_at!(next, $($argument),*) };
            $call.store(status == 0);
            status
        });
    };
    (@request $state:ident $call:ident $name:ident ($($argument:ident),*) $staging:block) => {
        stand_in!($name ["", "_c"] ($($argument,)* request) |next, is_large| {
            let mut $call = Call::new(stringify!($name), is_large);
            $staging
            let starts_now = State::$state == State::Once;
            $call.require_lasting_buffers(starts_now);
            if starts_now {
                $call.load();
            }
            // SAFETY: as for a blocking call, and the mirrors are kept for as long as the request needs them.
            unsafe {
                let status = call_at!(next, $($argument,)* request);
                if status == 0 {
                    requests::keep($call, request, State::$state);
                }
                status
            }
        });
    };
}

fn is_in_place(input: Word) -> bool {
    abi().is_some_and(|abi| input == abi.in_place)
}

/// What a collective call does to its result buffer, which in place is its input too.
fn result(input: Word) -> Access {
    if is_in_place(input) { Update } else { Write }
}

fn is_no_one(peer: Word) -> bool {
    abi().is_some_and(|abi| int(peer) == abi.proc_null)
}

// Messages
staged! { call:
    [blocking Send, blocking Ssend, blocking Rsend, blocking Bsend,
     nonblocking Isend, nonblocking Issend, nonblocking Irsend, nonblocking Ibsend,
     persistent Send_init, persistent Ssend_init, persistent Rsend_init, persistent Bsend_init]
    (buffer, count, datatype, peer, tag, comm) {
        call.stage_for(peer, &mut buffer, One(count, datatype), Read);
    }
    [with_status Recv, nonblocking Irecv, persistent Recv_init] (buffer, count, datatype, peer, tag, comm) {
        call.stage_for(peer, &mut buffer, One(count, datatype), Update);
    }
    [with_status Mrecv, nonblocking Imrecv] (buffer, count, datatype, message) {
        // SAFETY: the argument is the address of a message.
        let has_sender = |abi: &super::library::Abi| unsafe { abi.handle_at(message, 0) } != abi.message_no_proc;
        call.stage_if(has_sender, &mut buffer, One(count, datatype), Update);
    }
    [with_status Sendrecv, nonblocking Isendrecv]
    (from, from_count, from_type, target, from_tag, to, to_count, to_type, source, to_tag, comm) {
        call.stage_for(target, &mut from, One(from_count, from_type), Read);
        call.stage_for(source, &mut to, One(to_count, to_type), Update);
    }
    [with_status Sendrecv_replace, nonblocking Isendrecv_replace]
    (buffer, count, datatype, target, from_tag, source, to_tag, comm) {
        // The library copies the buffer even if there is no one to send it to.
        call.stage(&mut buffer, One(count, datatype), if is_no_one(source) { Read } else { Update });
    }
}

// Collective calls
staged! { call:
    [blocking Bcast, nonblocking Ibcast, with_info Bcast_init] (buffer, count, datatype, root, comm) {
        call.stage_at((Root, root, comm), &mut buffer, One(count, datatype), Read);
        call.stage_at((MembersButRoot, root, comm), &mut buffer, One(count, datatype), Write);
    }
    [blocking Reduce, nonblocking Ireduce, with_info Reduce_init] (from, to, count, datatype, operation, root, comm) {
        call.stage_at((Root, root, comm), &mut to, One(count, datatype), result(from));
        call.stage_at((Members, root, comm), &mut from, One(count, datatype), Read);
    }
    [blocking Allreduce, nonblocking Iallreduce, with_info Allreduce_init,
     blocking Scan, nonblocking Iscan, with_info Scan_init] (from, to, count, datatype, operation, comm) {
        call.stage(&mut to, One(count, datatype), result(from));
        call.stage(&mut from, One(count, datatype), Read);
    }
    // The result of rank 0 stays as it was.
    [blocking Exscan, nonblocking Iexscan, with_info Exscan_init] (from, to, count, datatype, operation, comm) {
        call.stage(&mut to, One(count, datatype), Update);
        call.stage(&mut from, One(count, datatype), Read);
    }
    [blocking Reduce_local] (from, to, count, datatype, operation) {
        call.stage(&mut to, One(count, datatype), Update);
        call.stage(&mut from, One(count, datatype), Read);
    }
    [blocking Reduce_scatter, nonblocking Ireduce_scatter, with_info Reduce_scatter_init]
    (from, to, counts, datatype, operation, comm) {
        let (all, own) = (Sum(comm, counts, datatype), Own(comm, counts, datatype));
        call.stage(&mut to, if is_in_place(from) { all } else { own }, result(from));
        call.stage(&mut from, all, Read);
    }
    [blocking Reduce_scatter_block, nonblocking Ireduce_scatter_block, with_info Reduce_scatter_block_init]
    (from, to, count, datatype, operation, comm) {
        let (all, own) = (Each(Local(comm), count, datatype), One(count, datatype));
        call.stage(&mut to, if is_in_place(from) { all } else { own }, result(from));
        call.stage(&mut from, all, Read);
    }
    [blocking Gather, nonblocking Igather, with_info Gather_init]
    (from, from_count, from_type, to, to_count, to_type, root, comm) {
        call.stage_at((Root, root, comm), &mut to, Each(Peers(comm), to_count, to_type), result(from));
        call.stage_at((Members, root, comm), &mut from, One(from_count, from_type), Read);
    }
    [blocking Gatherv, nonblocking Igatherv, with_info Gatherv_init]
    (from, from_count, from_type, to, to_counts, to_places, to_type, root, comm) {
        call.stage_at((Root, root, comm), &mut to, Varied(Peers(comm), to_counts, to_places, to_type), result(from));
        call.stage_at((Members, root, comm), &mut from, One(from_count, from_type), Read);
    }
    [blocking Scatter, nonblocking Iscatter, with_info Scatter_init]
    (from, from_count, from_type, to, to_count, to_type, root, comm) {
        call.stage_at((Root, root, comm), &mut from, Each(Peers(comm), from_count, from_type), Read);
        call.stage_at((Members, root, comm), &mut to, One(to_count, to_type), Write);
    }
    [blocking Scatterv, nonblocking Iscatterv, with_info Scatterv_init]
    (from, from_counts, from_places, from_type, to, to_count, to_type, root, comm) {
        call.stage_at((Root, root, comm), &mut from, Varied(Peers(comm), from_counts, from_places, from_type), Read);
        call.stage_at((Members, root, comm), &mut to, One(to_count, to_type), Write);
    }
    [blocking Allgather, nonblocking Iallgather, with_info Allgather_init]
    (from, from_count, from_type, to, to_count, to_type, comm) {
        call.stage(&mut to, Each(Peers(comm), to_count, to_type), result(from));
        call.stage(&mut from, One(from_count, from_type), Read);
    }
    [blocking Allgatherv, nonblocking Iallgatherv, with_info Allgatherv_init]
    (from, from_count, from_type, to, to_counts, to_places, to_type, comm) {
        call.stage(&mut to, Varied(Peers(comm), to_counts, to_places, to_type), result(from));
        call.stage(&mut from, One(from_count, from_type), Read);
    }
    [blocking Alltoall, nonblocking Ialltoall, with_info Alltoall_init]
    (from, from_count, from_type, to, to_count, to_type, comm) {
        call.stage(&mut to, Each(Peers(comm), to_count, to_type), result(from));
        call.stage(&mut from, Each(Peers(comm), from_count, from_type), Read);
    }
    [blocking Alltoallv, nonblocking Ialltoallv, with_info Alltoallv_init]
    (from, from_counts, from_places, from_type, to, to_counts, to_places, to_type, comm) {
        call.stage(&mut to, Varied(Peers(comm), to_counts, to_places, to_type), result(from));
        call.stage(&mut from, Varied(Peers(comm), from_counts, from_places, from_type), Read);
    }
    [blocking Alltoallw, nonblocking Ialltoallw, with_info Alltoallw_init]
    (from, from_counts, from_places, from_types, to, to_counts, to_places, to_types, comm) {
        call.stage(&mut to, Mixed(Peers(comm), to_counts, to_places, to_types), result(from));
        call.stage(&mut from, Mixed(Peers(comm), from_counts, from_places, from_types), Read);
    }
}

// Those among neighbours
staged! { call:
    [blocking Neighbor_allgather, nonblocking Ineighbor_allgather, with_info Neighbor_allgather_init]
    (from, from_count, from_type, to, to_count, to_type, comm) {
        call.stage(&mut to, Each(Sources(comm), to_count, to_type), Write);
        call.stage(&mut from, One(from_count, from_type), Read);
    }
    [blocking Neighbor_allgatherv, nonblocking Ineighbor_allgatherv, with_info Neighbor_allgatherv_init]
    (from, from_count, from_type, to, to_counts, to_places, to_type, comm) {
        call.stage(&mut to, Varied(Sources(comm), to_counts, to_places, to_type), Write);
        call.stage(&mut from, One(from_count, from_type), Read);
    }
    [blocking Neighbor_alltoall, nonblocking Ineighbor_alltoall, with_info Neighbor_alltoall_init]
    (from, from_count, from_type, to, to_count, to_type, comm) {
        call.stage(&mut to, Each(Sources(comm), to_count, to_type), Write);
        call.stage(&mut from, Each(Targets(comm), from_count, from_type), Read);
    }
    [blocking Neighbor_alltoallv, nonblocking Ineighbor_alltoallv, with_info Neighbor_alltoallv_init]
    (from, from_counts, from_places, from_type, to, to_counts, to_places, to_type, comm) {
        call.stage(&mut to, Varied(Sources(comm), to_counts, to_places, to_type), Write);
        call.stage(&mut from, Varied(Targets(comm), from_counts, from_places, from_type), Read);
    }
    [blocking Neighbor_alltoallw, nonblocking Ineighbor_alltoallw, with_info Neighbor_alltoallw_init]
    (from, from_counts, from_places, from_types, to, to_counts, to_places, to_types, comm) {
        call.stage(&mut to, Mixed(Sources(comm), to_counts, to_places, to_types), Write);
        call.stage(&mut from, Mixed(Targets(comm), from_counts, from_places, from_types), Read);
    }
}

// Packing and files
staged! { call:
    [blocking Pack] (from, count, datatype, to, size, position, comm) {
        call.stage(&mut to, Bytes(size), Update);
        call.stage(&mut from, One(count, datatype), Read);
    }
    [blocking Unpack] (from, size, position, to, count, datatype, comm) {
        call.stage(&mut to, One(count, datatype), Write);
        call.stage(&mut from, Bytes(size), Read);
    }
    [blocking Pack_external] (representation, from, count, datatype, to, size, position) {
        call.stage(&mut to, ManyBytes(size), Update);
        call.stage(&mut from, One(count, datatype), Read);
    }
    [blocking Unpack_external] (representation, from, size, position, to, count, datatype) {
        call.stage(&mut to, One(count, datatype), Write);
        call.stage(&mut from, ManyBytes(size), Read);
    }
    [with_status File_write, with_status File_write_all, with_status File_write_shared, with_status File_write_ordered,
     nonblocking File_iwrite, nonblocking File_iwrite_all, nonblocking File_iwrite_shared]
    (file, buffer, count, datatype) {
        call.stage(&mut buffer, One(count, datatype), Read);
    }
    [with_status File_read, with_status File_read_all, with_status File_read_shared, with_status File_read_ordered,
     nonblocking File_iread, nonblocking File_iread_all, nonblocking File_iread_shared]
    (file, buffer, count, datatype) {
        call.stage(&mut buffer, One(count, datatype), Update);
    }
    [with_status File_write_at, with_status File_write_at_all, nonblocking File_iwrite_at, nonblocking File_iwrite_at_all]
    (file, offset, buffer, count, datatype) {
        call.stage(&mut buffer, One(count, datatype), Read);
    }
    [with_status File_read_at, with_status File_read_at_all, nonblocking File_iread_at, nonblocking File_iread_at_all]
    (file, offset, buffer, count, datatype) {
        call.stage(&mut buffer, One(count, datatype), Update);
    }
}

// The calls that cufc cannot stage, since no request says when they are done with their buffers.
staged! { call:
    [blocking Buffer_attach] (buffer, size) { call.refuse(buffer, Bytes(size)); }
    [blocking Comm_attach_buffer, blocking Session_attach_buffer] (owner, buffer, size) { call.refuse(buffer, Bytes(size)); }
    [with_info Psend_init, with_info Precv_init] (buffer, partitions, count, datatype, peer, tag, comm) {
        call.refuse(buffer, One(partitions as u32 as Word, datatype));
    }
    [blocking Win_create] (buffer, size, unit, info, comm, window) { call.refuse(buffer, ManyBytes(size)); }
    [blocking Win_attach] (window, buffer, size) { call.refuse(buffer, ManyBytes(size)); }
    [blocking Put, nonblocking Rput, blocking Get, nonblocking Rget]
    (buffer, count, datatype, peer, place, its_count, its_type, window) {
        if !is_no_one(peer) {
            call.refuse(buffer, One(count, datatype));
        }
    }
    [blocking Accumulate, nonblocking Raccumulate]
    (buffer, count, datatype, peer, place, its_count, its_type, operation, window) {
        if !is_no_one(peer) {
            call.refuse(buffer, One(count, datatype));
        }
    }
    // With MPI_NO_OP the other arguments for the origin mean nothing, so only its address is looked at.
    [blocking Get_accumulate, nonblocking Rget_accumulate]
    (from, from_count, from_type, to, to_count, to_type, peer, place, its_count, its_type, operation, window) {
        call.refuse(from, Bytes(1));
        call.refuse(to, One(to_count, to_type));
    }
    [blocking Fetch_and_op] (from, to, datatype, peer, place, operation, window) {
        call.refuse(from, Bytes(1));
        call.refuse(to, Bytes(1));
    }
    [blocking Compare_and_swap] (from, other, to, datatype, peer, place, window) {
        call.refuse(from, Bytes(1));
        call.refuse(other, Bytes(1));
        call.refuse(to, Bytes(1));
    }
    [blocking File_read_all_begin, blocking File_read_ordered_begin, blocking File_write_all_begin,
     blocking File_write_ordered_begin] (file, buffer, count, datatype) {
        call.refuse(buffer, One(count, datatype));
    }
    [blocking File_read_at_all_begin, blocking File_write_at_all_begin] (file, offset, buffer, count, datatype) {
        call.refuse(buffer, One(count, datatype));
    }
}

/// Each rule is `Name (arguments) => function(its first arguments);`. The function's last one makes the call.
macro_rules! around {
    ($($name:ident($($argument:ident),*) => $function:ident($($first:expr),*);)*) => {
        $(stand_in!($name [""] ($($argument),*) |next, _| {
            // SAFETY: the arguments are the caller's.
            unsafe { requests::$function($($first,)* || call_at!(next, $($argument),*)) }
        });)*
    };
}

around! {
    Start(request) => starting(request, 1);
    Startall(count, list) => starting(list, int(count));
    Wait(request, status) => completing(request, 1);
    Test(request, flag, status) => completing(request, 1);
    Waitall(count, list, statuses) => completing(list, int(count));
    Testall(count, list, flag, statuses) => completing(list, int(count));
    Waitany(count, list, index, status) => completing(list, int(count));
    Testany(count, list, index, flag, status) => completing(list, int(count));
    Waitsome(count, list, done, indices, statuses) => completing(list, int(count));
    Testsome(count, list, done, indices, statuses) => completing(list, int(count));
    Request_free(request) => freeing(request);
    Finalize() => finalising();
    // It has no requests of its own, but may tell the program that a freed one is complete.
    Barrier(comm) => completing(0, 0);
}

stand_in!(
    Request_get_status[""](request, flag, status) | next,
    _ | {
        // SAFETY: the arguments are the caller's, and a call that succeeds has set the flag.
        unsafe {
            let outcome = call_at!(next, request, flag, status);
            if outcome == 0 && (flag as *const i32).read() != 0 {
                requests::finish(request);
            }
            outcome
        }
    }
);

stand_in!(
    Type_free[""](datatype) | next,
    _ | {
        // SAFETY: the argument is the caller's: the address of a handle.
        unsafe {
            if let Some(abi) = abi() {
                layout::forget(abi.handle_at(datatype, 0));
            }
            call_at!(next, datatype)
        }
    }
);
