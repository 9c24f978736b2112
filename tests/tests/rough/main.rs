//! A deployment's life on a rough day: no file may be lost, and no event may fail.

mod demo;
mod lifecycle;
mod rollback;
mod support;
