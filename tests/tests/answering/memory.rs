//! The three ways to run out of memory, and a crash.

use testbed::process::Signal;
use testbed::{Fault, Function, FunctionConfig, Options, Props, Response, Testbed};

use crate::raw_zip::{Entry, build};
use crate::support::*;

/// Returns the peak that the reason names.
#[track_caller]
fn assert_reported(aws: &Testbed, function: &Function, response: &Response, size: u32, how: &str) -> u32 {
    response.assert_failed(&["out of memory", how, "MemorySize", "memoryLimit"]);
    assert_eq!(number_after(response.reason(), "Its size is"), size);
    assert!(number_after(response.reason(), "in the CDK) to") > size);
    assert_eq!(aws.site().keys(), ["stale"]);
    assert_eq!(aws.site().open_uploads(), NONE);
    assert_serves_the_next_event(aws, function);
    number_after(response.reason(), "the peak seen was")
}

fn testbed() -> Testbed {
    let aws = Testbed::with(Options { discard_from: Some(MIB as u64), ..Options::default() });
    aws.site().put("stale", "x");
    aws
}

#[test]
fn an_allocation_fails_under_a_real_limit() {
    let aws = testbed();
    let wrapper = vec!["prlimit".to_owned(), format!("--data={}", 48 * MIB), "--core=0".to_owned()];
    let function = aws.function(FunctionConfig { wrapper, ..FunctionConfig::default() });
    // The function believes that it has 1,024 MB, and fills eight parts while none leaves.
    aws.fail(Fault::Stall, |call| call.is("UploadPart"));
    let response = create(&aws, &function, &aws.release(&[("big.bin", vec![0; 72 * MIB])])).answer();
    assert!(assert_reported(&aws, &function, &response, 1024, "allocation failed") > 0);
}

/// Zeros in a zstd frame with a window of 128 MiB, as `zstd --long` makes. The decoder must hold the window.
fn entry_with_a_huge_window() -> Entry {
    const BLOCK: u32 = 128 << 10;
    const BLOCKS: u32 = 2_048;
    let mut data = vec![0x28, 0xb5, 0x2f, 0xfd, 0, 17 << 3];
    for block in 1..=BLOCKS {
        let run_of_zeros = BLOCK << 3 | 1 << 1 | u32::from(block == BLOCKS);
        data.extend(run_of_zeros.to_le_bytes());
    }
    let (zeros, mut crc) = (vec![0; BLOCK as usize], crc32fast::Hasher::new());
    (0..BLOCKS).for_each(|_| crc.update(&zeros));
    Entry { data, method: 93, size: BLOCK * BLOCKS, crc: crc.finalize(), ..Entry::stored("big.bin", "") }
}

#[test]
fn a_worker_that_nears_the_size_of_the_function_is_stopped() {
    let aws = testbed();
    let function = aws.function(FunctionConfig { memory_mb: 128, ..FunctionConfig::default() });
    aws.fail(Fault::Stall, |call| part_number(call) > 20);
    let props = Props::from_keys(&[aws.upload(build(&[entry_with_a_huge_window()]))]);
    let response = create(&aws, &function, &props).answer();
    assert!(assert_reported(&aws, &function, &response, 128, "neared its size") >= 115);
}

fn signalled_in_an_upload(aws: &Testbed, function: &Function, signal: Signal) -> Response {
    let gate = aws.hold(|call| call.is("UploadPart"));
    let pending = create(aws, function, &multipart(aws)).send();
    gate.reached();
    assert!(function.signal_children(signal));
    pending.wait()
}

#[test]
fn a_killed_worker_counts_as_out_of_memory() {
    let aws = testbed();
    let function = function(&aws);
    let response = signalled_in_an_upload(&aws, &function, Signal::KILL);
    response.assert_failed(&["while writing"]);
    assert!(assert_reported(&aws, &function, &response, 1024, "SIGKILL") > 0);
}

#[test]
fn any_other_death_is_a_crash() {
    let aws = testbed();
    let function = function(&aws);
    let response = signalled_in_an_upload(&aws, &function, Signal::TERM);
    response.assert_failed(&["crashed", "SIGTERM"]);
    assert!(!response.reason().contains("memory"), "{}", response.reason());
    assert_eq!(aws.site().open_uploads(), NONE);
    assert_serves_the_next_event(&aws, &function);
}
