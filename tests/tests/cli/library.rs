//! The example in the library's documentation.

use testbed::{Testbed, zip_of};

use crate::support::*;

#[test]
fn the_example_deploys_a_zip() {
    let aws = Testbed::start();
    let key = aws.upload(zip_of(&[("index.html", "hello")]));
    let example = testbed::paths::profile_dir().join("examples/deploy");
    assert!(example.exists(), "{} is missing: run `make build`", example.display());
    let ran = Ran::of(Shell::new(&aws).command(example).args(["assets", &key, "site"]).spawn().unwrap()).ok();
    assert_eq!(ran.out, "wrote index.html\n");
    assert_eq!(aws.site().text("index.html"), "hello");
}
