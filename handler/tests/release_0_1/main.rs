//! The library of release 0.1 must keep working. The compiler is the judge: this suite stops compiling when a public
//! item goes or changes its type, when an enum gains a variant, or when a trait gains a method without a default.
#![allow(dead_code, reason = "the checks are compiled, and never run")]

#[macro_use]
mod checks;
mod items;
mod traits;
