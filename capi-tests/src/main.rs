//! Links the C harness with the references. `main` is in `support/runner.c`.
#![no_main]

use reference as _;
