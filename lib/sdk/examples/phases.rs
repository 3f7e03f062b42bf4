//! Calls profd.h from Rust.
//!
//!     cc -O2 -c -fPIC -DPROFD_EXPORT -xc profd.h -o profd.o
//!     rustc -O -C link-arg=profd.o phases.rs
//!     sudo profctl run -- ./phases

use std::ffi::CString;
use std::os::raw::{c_char, c_int};

const THREAD: c_int = 1;

extern "C" {
    fn profd_mark(text: *const c_char);
    fn profd_name_thread(name: *const c_char);
    fn profd_suspend(scope: c_int);
    fn profd_resume(scope: c_int);
}

fn with_text(call: unsafe extern "C" fn(*const c_char), text: &str) {
    if let Ok(text) = CString::new(text) {
        unsafe { call(text.as_ptr()) }
    }
}

fn unrecorded<T>(work: impl FnOnce() -> T) -> T {
    unsafe { profd_suspend(THREAD) };
    let result = work();
    unsafe { profd_resume(THREAD) };
    result
}

fn main() {
    with_text(profd_name_thread, "sorter");
    with_text(profd_mark, "build");
    let mut words: Vec<String> = (0..200_000u64).map(|n| (n * 7919 % 100_003).to_string()).collect();
    let expected = unrecorded(|| words.iter().min().cloned());
    with_text(profd_mark, "sort");
    words.sort();
    println!("{}", words.first() == expected.as_ref());
}
