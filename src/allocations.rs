//! The allocator of debug builds. It counts, and adds the count to the metrics, so that tests can hold runs to a budget.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mimalloc::MiMalloc;
use prometheus::PullingGauge;

static COUNT: AtomicU64 = AtomicU64::new(0);

pub struct Counting;

// SAFETY: every call is passed on unchanged. `realloc` and `alloc_zeroed` are by default made of these two.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.fetch_add(1, Relaxed);
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

pub fn publish() {
    let gauge = PullingGauge::new("debug_allocations", "Allocations so far", Box::new(|| COUNT.load(Relaxed) as f64));
    gauge.and_then(|gauge| prometheus::register(Box::new(gauge))).expect("the name is valid and new");
}
