//! The `bootstrap` of the Lambda function.

fn main() -> std::process::ExitCode {
    bucket_deployer::lambda::main()
}
