//! `make demo ROUGH=1`.

use std::process::Command;

#[test]
fn the_sample_site_comes_through_every_step() {
    let output = Command::new(env!("CARGO_BIN_EXE_demo")).args(["--rough", "1"]).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{text}");
    assert_eq!(text.matches("intact").count(), 6, "{text}");
    assert!(text.contains("met trouble") && !text.contains(" 0 denied"), "{text}");
}
