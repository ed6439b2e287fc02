//! The committed headers are the ones that the exports generate.

use std::fs;
use std::path::Path;

#[test]
fn committed_headers_are_current() {
    for name in ["cpukern.h", "bm_native_ref.h", "kernel_cblas.h"] {
        let read = |folder: &str| fs::read_to_string(Path::new(folder).join(name)).unwrap();
        assert!(read("include") == read(env!("OUT_DIR")), "include/{name} is out of date: run `make headers`");
    }
}
