//! The stand-ins for MPI's functions, each with what it does to its buffers.

use super::Access::{self, Read, Update, Write};
use super::Counts::{Each, One, Own, Sum, Varied};
use super::library::{IN_PLACE, Word, int, pmpi};
use super::{Call, layout, requests};

/// Defines the stand-in for one function. Its caller makes the promises that MPI asks for.
macro_rules! stand_in {
    ($name:ident($($argument:ident),*) $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!("cufc_interposed_PMPI_", stringify!($name)))]
            #[allow(unused_mut, clippy::too_many_arguments)]
            unsafe extern "C" fn stand_in($(mut $argument: Word),*) -> i32 $body
        };
    };
}

/// Each rule is `[Blocking / Nonblocking, ...] (arguments) { staging }`, where `$call` names the [`Call`].
macro_rules! staged {
    ($call:ident: $([$($blocking:ident $(/ $nonblocking:ident)?),+] $arguments:tt $staging:block)*) => {
        $($(
            staged!(@blocking $call $blocking $arguments $staging);
            staged!(@nonblocking $call [$($nonblocking)?] $arguments $staging);
        )+)*
    };
    (@blocking $call:ident $name:ident ($($argument:ident),*) $staging:block) => {
        stand_in!($name($($argument),*) {
            let mut $call = Call::new(stringify!($name));
            $staging
            // SAFETY: the arguments are the caller's, with mirrors of the same layout in place of buffers.
            let status = unsafe { pmpi!($name($($argument),*)) };
            $call.finish();
            status
        });
    };
    (@nonblocking $call:ident [] $arguments:tt $staging:block) => {};
    (@nonblocking $call:ident [$name:ident] ($($argument:ident),*) $staging:block) => {
        stand_in!($name($($argument,)* request) {
            let mut $call = Call::new(stringify!($name));
            $staging
            // SAFETY: as for a blocking call, and the mirrors are kept until the request completes.
            unsafe {
                let status = pmpi!($name($($argument,)* request));
                if status == 0 {
                    requests::keep($call, request);
                }
                status
            }
        });
    };
}

/// What a collective call does to its result buffer, which in place is its input too.
fn result(input: Word) -> Access {
    if input == IN_PLACE { Update } else { Write }
}

staged! { call:
    [Send / Isend, Ssend / Issend, Rsend / Irsend, Bsend / Ibsend] (buffer, count, datatype, peer, tag, comm) {
        call.stage(&mut buffer, datatype, One(count), Read);
    }
    [Recv] (buffer, count, datatype, peer, tag, comm, status) {
        call.stage(&mut buffer, datatype, One(count), Update);
    }
    [Mrecv] (buffer, count, datatype, message, status) {
        call.stage(&mut buffer, datatype, One(count), Update);
    }
    [Sendrecv] (from, from_count, from_type, target, from_tag, to, to_count, to_type, source, to_tag, comm, status) {
        call.stage(&mut from, from_type, One(from_count), Read);
        call.stage(&mut to, to_type, One(to_count), Update);
    }
    [Sendrecv_replace] (buffer, count, datatype, target, from_tag, source, to_tag, comm, status) {
        call.stage(&mut buffer, datatype, One(count), Update);
    }
    [Bcast / Ibcast] (buffer, count, datatype, root, comm) {
        call.group = Some(comm);
        call.stage_at(root, &mut buffer, datatype, One(count), Read);
        call.stage(&mut buffer, datatype, One(count), Write);
    }
    [Reduce / Ireduce] (from, to, count, datatype, operation, root, comm) {
        call.group = Some(comm);
        call.stage_at(root, &mut to, datatype, One(count), result(from));
        call.stage(&mut from, datatype, One(count), Read);
    }
    // MPI_Exscan leaves the result of rank 0 as it was.
    [Allreduce / Iallreduce, Scan / Iscan, Exscan / Iexscan] (from, to, count, datatype, operation, comm) {
        call.stage(&mut to, datatype, One(count), if call.name.ends_with("xscan") { Update } else { result(from) });
        call.stage(&mut from, datatype, One(count), Read);
    }
    [Reduce_local] (from, to, count, datatype, operation) {
        call.stage(&mut to, datatype, One(count), Update);
        call.stage(&mut from, datatype, One(count), Read);
    }
    [Reduce_scatter / Ireduce_scatter] (from, to, counts, datatype, operation, comm) {
        call.group = Some(comm);
        call.stage(&mut to, datatype, if from == IN_PLACE { Sum(counts) } else { Own(counts) }, result(from));
        call.stage(&mut from, datatype, Sum(counts), Read);
    }
    [Reduce_scatter_block / Ireduce_scatter_block] (from, to, count, datatype, operation, comm) {
        call.group = Some(comm);
        call.stage(&mut to, datatype, if from == IN_PLACE { Each(count) } else { One(count) }, result(from));
        call.stage(&mut from, datatype, Each(count), Read);
    }
    [Gather / Igather] (from, from_count, from_type, to, to_count, to_type, root, comm) {
        call.group = Some(comm);
        call.stage_at(root, &mut to, to_type, Each(to_count), result(from));
        call.stage(&mut from, from_type, One(from_count), Read);
    }
    [Gatherv / Igatherv] (from, from_count, from_type, to, to_counts, to_places, to_type, root, comm) {
        call.group = Some(comm);
        call.stage_at(root, &mut to, to_type, Varied(to_counts, to_places), result(from));
        call.stage(&mut from, from_type, One(from_count), Read);
    }
    [Scatter / Iscatter] (from, from_count, from_type, to, to_count, to_type, root, comm) {
        call.group = Some(comm);
        call.stage_at(root, &mut from, from_type, Each(from_count), Read);
        call.stage(&mut to, to_type, One(to_count), Write);
    }
    [Scatterv / Iscatterv] (from, from_counts, from_places, from_type, to, to_count, to_type, root, comm) {
        call.group = Some(comm);
        call.stage_at(root, &mut from, from_type, Varied(from_counts, from_places), Read);
        call.stage(&mut to, to_type, One(to_count), Write);
    }
    [Allgather / Iallgather] (from, from_count, from_type, to, to_count, to_type, comm) {
        call.group = Some(comm);
        call.stage(&mut to, to_type, Each(to_count), result(from));
        call.stage(&mut from, from_type, One(from_count), Read);
    }
    [Allgatherv / Iallgatherv] (from, from_count, from_type, to, to_counts, to_places, to_type, comm) {
        call.group = Some(comm);
        call.stage(&mut to, to_type, Varied(to_counts, to_places), result(from));
        call.stage(&mut from, from_type, One(from_count), Read);
    }
    [Alltoall / Ialltoall] (from, from_count, from_type, to, to_count, to_type, comm) {
        call.group = Some(comm);
        call.stage(&mut to, to_type, Each(to_count), result(from));
        call.stage(&mut from, from_type, Each(from_count), Read);
    }
    [Alltoallv / Ialltoallv] (from, from_counts, from_places, from_type, to, to_counts, to_places, to_type, comm) {
        call.group = Some(comm);
        call.stage(&mut to, to_type, Varied(to_counts, to_places), result(from));
        call.stage(&mut from, from_type, Varied(from_counts, from_places), Read);
    }
    [Pack] (from, count, datatype, to, size, position, comm) {
        call.refuse(to);
        call.stage(&mut from, datatype, One(count), Read);
    }
    [Unpack] (from, size, position, to, count, datatype, comm) {
        call.refuse(from);
        call.stage(&mut to, datatype, One(count), Write);
    }
    [File_write, File_write_all, File_write_shared, File_write_ordered] (file, buffer, count, datatype, status) {
        call.stage(&mut buffer, datatype, One(count), Read);
    }
    [File_read, File_read_all, File_read_shared, File_read_ordered] (file, buffer, count, datatype, status) {
        call.stage(&mut buffer, datatype, One(count), Update);
    }
    [File_write_at, File_write_at_all] (file, offset, buffer, count, datatype, status) {
        call.stage(&mut buffer, datatype, One(count), Read);
    }
    [File_read_at, File_read_at_all] (file, offset, buffer, count, datatype, status) {
        call.stage(&mut buffer, datatype, One(count), Update);
    }
}

staged!(@nonblocking call [Irecv] (buffer, count, datatype, peer, tag, comm) {
    call.stage(&mut buffer, datatype, One(count), Update);
});
staged!(@nonblocking call [Imrecv] (buffer, count, datatype, message) {
    call.stage(&mut buffer, datatype, One(count), Update);
});

// The calls that cufc cannot stage. Only their buffers have names here.
staged! { call:
    [Send_init, Ssend_init, Rsend_init, Bsend_init, Recv_init] (buffer, b, c, d, e, f, g) { call.refuse(buffer); }
    [Win_create] (buffer, b, c, d, e, f) { call.refuse(buffer); }
    [Win_attach] (a, buffer, c) { call.refuse(buffer); }
    [Put / Rput, Get / Rget] (buffer, b, c, d, e, f, g, h) { call.refuse(buffer); }
    [Accumulate / Raccumulate] (buffer, b, c, d, e, f, g, h, i) { call.refuse(buffer); }
    [Get_accumulate / Rget_accumulate] (from, b, c, to, e, f, g, h, i, j, k, l) { call.refuse(from); call.refuse(to); }
    [Fetch_and_op] (from, to, c, d, e, f, g) { call.refuse(from); call.refuse(to); }
    [Compare_and_swap] (from, other, to, d, e, f, g) { call.refuse(from); call.refuse(other); call.refuse(to); }
    [Neighbor_allgather / Ineighbor_allgather, Neighbor_alltoall / Ineighbor_alltoall] (from, b, c, to, e, f, g) {
        call.refuse(from);
        call.refuse(to);
    }
    [Neighbor_allgatherv / Ineighbor_allgatherv] (from, b, c, to, e, f, g, h) { call.refuse(from); call.refuse(to); }
    [Alltoallw / Ialltoallw, Neighbor_alltoallv / Ineighbor_alltoallv, Neighbor_alltoallw / Ineighbor_alltoallw]
    (from, b, c, d, to, f, g, h, i) {
        call.refuse(from);
        call.refuse(to);
    }
    [File_iread, File_iread_all, File_iread_shared, File_iwrite, File_iwrite_all, File_iwrite_shared]
    (a, buffer, c, d, e) { call.refuse(buffer); }
    [File_iread_at, File_iread_at_all, File_iwrite_at, File_iwrite_at_all] (a, b, buffer, d, e, f) { call.refuse(buffer); }
    [File_read_all_begin, File_read_ordered_begin, File_write_all_begin, File_write_ordered_begin]
    (a, buffer, c, d) { call.refuse(buffer); }
    [File_read_at_all_begin, File_write_at_all_begin] (a, b, buffer, d, e) { call.refuse(buffer); }
}

/// Each rule is `Name (arguments) [the requests, their number];`.
macro_rules! completing {
    ($($name:ident($($argument:ident),*) [$requests:expr, $count:expr];)*) => {
        $(stand_in!($name($($argument),*) {
            // SAFETY: the arguments are the caller's.
            unsafe { requests::completing($requests, $count, || pmpi!($name($($argument),*))) }
        });)*
    };
}

completing! {
    Wait(request, status) [request, 1];
    Test(request, flag, status) [request, 1];
    Waitall(count, list, statuses) [list, int(count)];
    Testall(count, list, flag, statuses) [list, int(count)];
    Waitany(count, list, index, status) [list, int(count)];
    Testany(count, list, index, flag, status) [list, int(count)];
    Waitsome(count, list, done, indices, statuses) [list, int(count)];
    Testsome(count, list, done, indices, statuses) [list, int(count)];
}

stand_in!(Request_get_status(request, flag, status) {
    // SAFETY: the arguments are the caller's, and a call that succeeds has set the flag.
    unsafe {
        let outcome = pmpi!(Request_get_status(request, flag, status));
        if outcome == 0 && (flag as *const i32).read() != 0 {
            requests::finish(request);
        }
        outcome
    }
});

stand_in!(Request_free(request) {
    // SAFETY: the argument is the caller's.
    unsafe {
        requests::abandon(request);
        pmpi!(Request_free(request))
    }
});

stand_in!(Type_free(datatype) {
    // SAFETY: the argument is the caller's: the address of a handle, which in Open MPI is a word.
    unsafe {
        if super::library::is_open_mpi() {
            layout::forget((datatype as *const Word).read());
        }
        pmpi!(Type_free(datatype))
    }
});
