//! Compiles the C files of `support/` and `suites/`, and links them to the shared library.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

fn main() {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let library_dir = out_dir.ancestors().nth(3).expect("OUT_DIR is PROFILE/build/PACKAGE/out");
    let library_headers = library_dir.join("include");
    assert!(library_headers.exists(), "build the library first: run `make`");
    let (support, suites) = (Path::new("support"), Path::new("suites"));
    for input in [support, suites, Path::new("reference/src"), &library_headers] {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    write_reference_header(&out_dir);

    let includes = [support, suites, &library_headers, &out_dir];
    let mut build = cc::Build::new();
    build.includes(includes).std("gnu11").define("_GNU_SOURCE", None).opt_level(1).debug(true);
    build.flag("-ffp-contract=off").warnings(true).warnings_into_errors(true).emit_rerun_if_env_changed(false);

    // `cc` would compile every file each time; an edit to one suite should cost one.
    let newest_header = files(&includes, "h").iter().map(|header| modified(header)).max().flatten();
    let compiler = build.get_compiler();
    for source in files(&[support, suites], "c") {
        let object = out_dir.join(source.to_string_lossy().replace('/', "-")).with_extension("o");
        if modified(&object) <= modified(&source).max(newest_header) {
            let status = compiler.to_command().arg("-c").arg(&source).arg("-o").arg(&object).status();
            assert!(status.expect("the C compiler starts").success(), "{} does not compile", source.display());
        }
        build.object(object);
    }
    // Nothing refers to a suite: it registers itself.
    build.link_lib_modifier("+whole-archive").compile("harness");

    println!("cargo::rustc-link-search=native={}", library_dir.display());
    println!("cargo::rustc-link-lib=dylib=cpukern");
    println!("cargo::rustc-link-lib=dylib=m");
    println!("cargo::rustc-link-arg=-Wl,-rpath,$ORIGIN");
}

fn write_reference_header(out_dir: &Path) {
    let config = cbindgen::Config {
        language: cbindgen::Language::C,
        pragma_once: true,
        usize_is_size_t: true,
        documentation: false,
        ..Default::default()
    };
    let bindings = cbindgen::Builder::new().with_config(config).with_src("reference/src/lib.rs").generate();
    bindings.expect("the references parse").write_to_file(out_dir.join("reference.h"));
}

fn files(folders: &[&Path], extension: &str) -> Vec<PathBuf> {
    let entries = folders.iter().flat_map(|folder| fs::read_dir(folder).expect("the folder exists")).flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}
