//! Generates one C header for each folder of `src/capi`, and sets the shared library's link options.
//!
//! C may pass any value as an enum or a bool, so an export takes `raw::NAME` or `raw::bool`: plain integer aliases,
//! one line each in `src/capi/raw.rs`. cbindgen never reads that file and drops the `raw::`, so the header shows
//! `bool`, or the `#[repr(C)] pub enum NAME` of the export's own folder.
//!
//! A header holds the `//!` comment of its folder's `mod.rs`, the folder's `prelude.h`, its exports, the types that
//! they mention, and every `pub` constant, enum, union and alias. One that is `pub(super)` or `pub(crate)` stays out.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Each header's name, which is also its folder's, and its include guard.
const HEADERS: [(&str, &str); 3] =
    [("cpukern", "CPUKERN_H"), ("bm_native_ref", "_BM_NATIVE_REF_H_"), ("kernel_cblas", "KERNEL_CBLAS_H")];

fn main() {
    println!("cargo::rerun-if-changed=src/capi");
    println!("cargo::rerun-if-changed=cbindgen.toml");

    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for (name, guard) in HEADERS {
        bindings(&Path::new("src/capi").join(name), guard).write_to_file(out_dir.join(name).with_extension("h"));
    }

    // Not `rustc-link-arg-cdylib`: cargo passes that on, and so would give our SONAME to a dependent crate's library.
    println!("cargo::rustc-link-arg=-Wl,-soname,libcpukern.so.{}", env!("CARGO_PKG_VERSION_MAJOR"));
    // Worker threads and thread-local destructors outlive a `dlclose`, so their code must stay mapped.
    println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    // A host's own `calc_output_hw` must not replace ours inside the library.
    println!("cargo::rustc-link-arg=-Wl,-Bsymbolic");
}

fn bindings(folder: &Path, guard: &str) -> cbindgen::Bindings {
    let root = folder.join("mod.rs");
    let mut config = cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml is valid");
    config.include_guard = Some(guard.into());
    config.header = Some(module_comment(&read(&root)));
    config.after_includes = fs::read_to_string(folder.join("prelude.h")).ok().map(|c| format!("\n{}", c.trim_end()));
    // Left alone, cbindgen omits the types that no function mentions.
    config.export.include = public_types(folder);

    let builder = cbindgen::Builder::new().with_config(config).with_src(root);
    builder.generate().unwrap_or_else(|error| panic!("cannot parse {}: {error}", folder.display()))
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

fn module_comment(source: &str) -> String {
    let lines = source.lines().filter_map(|line| line.strip_prefix("//!"));
    lines.map(|line| format!("//{line}")).collect::<Vec<_>>().join("\n")
}

fn public_types(folder: &Path) -> Vec<String> {
    let files = fs::read_dir(folder).expect("each header has a folder").flatten();
    let sources: String = files.map(|file| read(&file.path())).collect();
    let mut names: Vec<String> = sources
        .lines()
        .filter_map(|line| ["pub enum ", "pub union ", "pub type "].iter().find_map(|item| line.strip_prefix(item)))
        .map(|rest| rest.chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect())
        .collect();
    names.sort();
    names
}
