//! Tells a caller who they are.

use crate::ACCOUNT;
use crate::wire::{Reply, element, reply};

pub(crate) fn caller_identity() -> Reply {
    let fields = element("Account", ACCOUNT) + &element("Arn", &format!("arn:aws:iam::{ACCOUNT}:user/tester"));
    let result = format!("<GetCallerIdentityResult>{fields}</GetCallerIdentityResult>");
    reply(200, "text/xml", format!("<GetCallerIdentityResponse>{result}</GetCallerIdentityResponse>"))
}
