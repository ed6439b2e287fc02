//! The source keeps to its layers.

use std::fs;
use std::path::{Path, PathBuf};

/// The modules of each layer, lowest first. A module may use its own layer and the lower ones.
const LAYERS: &[&[&str]] = &[
    &["dtype", "environment", "error", "numeric", "operand", "shape", "span", "tensor", "verbose", "view"],
    &["isa", "scratch", "threads"],
    &["kernel"],
    &["gemm"],
    &["layer"],
    &["ops"],
    &["capi"],
];

/// A line of code, less its comment.
struct Line {
    /// From the crate's root down to the line's own module.
    modules: Vec<String>,
    code: String,
    place: String,
}

impl Line {
    fn has_word(&self, word: &str) -> bool {
        words(&self.code).any(|found| found == word)
    }
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_')
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// Fails with every line outside `lib.rs` that breaks the rule.
fn check_no_line(rule: &str, breaks: impl Fn(&Line) -> bool) {
    let mut faults = String::new();
    for path in files(Path::new("src")) {
        if path.extension().is_none_or(|extension| extension != "rs") || path == Path::new("src/lib.rs") {
            continue;
        }
        let names = path.with_extension("");
        let names = names.iter().skip(1).map(|name| name.to_string_lossy().into_owned());
        let modules: Vec<_> = names.filter(|name| name != "mod").collect();
        for (number, text) in (1..).zip(fs::read_to_string(&path).unwrap().lines()) {
            let code = text.split("//").next().unwrap().trim().to_owned();
            let line = Line { modules: modules.clone(), code, place: format!("{}:{number}", path.display()) };
            if breaks(&line) {
                faults += &format!("\n{}: {}", line.place, line.code);
            }
        }
    }
    assert!(faults.is_empty(), "{rule}:{faults}");
}

/// The layer of a module, or of a name that the crate's root takes from one.
fn layer(name: &str) -> Option<usize> {
    let of_module = |module| LAYERS.iter().position(|modules| modules.contains(&module));
    of_module(name).or_else(|| {
        let mut exports = include_str!("../src/lib.rs").split("pub use ").skip(1);
        let export = exports.find(|export| !name.is_empty() && words(export).any(|word| word == name))?;
        of_module(words(export).next()?)
    })
}

#[test]
fn imports_follow_the_layers() {
    check_no_line("a module may not use a higher layer", |line| {
        let own = layer(&line.modules[0]).unwrap_or_else(|| panic!("{} is in none of the LAYERS", line.place));
        let mut used = line.code.split("crate::").skip(1).filter_map(|path| words(path).next());
        used.any(|name| layer(name).is_some_and(|used| used > own))
    });
}

#[test]
fn paths_from_the_root_name_their_module() {
    check_no_line("write `crate::MODULE`, which the test of the layers can read", |line| {
        line.code.contains("crate::{") || line.code.contains(&"super::".repeat(line.modules.len()))
    });
}

#[test]
fn operations_are_safe_rust() {
    check_no_line("src/ops has no `unsafe`", |line| line.modules[0] == "ops" && line.has_word("unsafe"));
}

#[test]
fn instructions_stay_in_isa() {
    let marks = ["arch", "asm", "global_asm", "target_feature", "is_x86_feature_detected"];
    check_no_line("intrinsics, assembly and target features belong in src/isa", |line| {
        line.modules[0] != "isa" && marks.iter().any(|mark| line.has_word(mark))
    });
}

#[test]
fn exports_stay_in_capi() {
    check_no_line("exports belong in src/capi", |line| {
        line.modules[0] != "capi" && (line.has_word("no_mangle") || line.has_word("export_name"))
    });
}
