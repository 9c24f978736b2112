use std::sync::Arc;

use bucket_deployer::aws::{Aws, Settings};
use bucket_deployer::standalone::{Caller, Standalone};
use bucket_deployer::{Context, Deadline, Deployment, Memory, Notice, Observer, Outcome, Strictness};

struct Console;

impl Observer for Console {
    fn notice(&self, notice: Notice<'_>) {
        match notice {
            Notice::File { key, outcome: Outcome::Written(_), .. } => println!("wrote {key}"),
            Notice::Warning(warning) => eprintln!("warning: {warning}"),
            _ => {}
        }
    }
}

#[async_trait::async_trait]
impl Caller for Console {
    // With no account to go by, every claim on the bucket counts as alive.
    async fn account(&self) -> Option<&str> {
        None
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, source_bucket, source_key, destination] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: deploy SOURCE_BUCKET SOURCE_KEY DESTINATION_BUCKET".into());
    };
    let properties = serde_json::json!({
        "SourceBucketNames": source_bucket,
        "SourceObjectKeys": source_key,
        "DestinationBucketName": destination,
        "Prune": false,
    });
    let deployment = Deployment::parse(&properties, Strictness::Strict)?;
    let cx = Context {
        cloud: Arc::new(Aws::load(Settings::default()).await?),
        memory: Memory { megabytes: 1_024 },
        deadline: Deadline::none(),
        observer: Arc::new(Console),
    };
    let work = Standalone { cx: &cx, deployment: &deployment, caller: &Console, dry_run: false };
    work.run(work.plan().await?).await?;
    Ok(())
}
