//! Assertions that several suites share.

/// Asserts that there is at least one item, and that `holds` takes each. `all` alone would pass on an empty list.
#[track_caller]
pub fn assert_each<T>(items: impl IntoIterator<Item = T>, holds: impl Fn(T) -> bool) {
    let verdicts: Vec<bool> = items.into_iter().map(holds).collect();
    assert!(!verdicts.is_empty(), "there is nothing to check");
    assert_eq!(verdicts.iter().position(|holds| !holds), None, "the item at this position fails the check");
}
