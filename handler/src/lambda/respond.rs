//! Sends the answer to CloudFormation. The URL is a credential, and reaches no message.

use std::error::Error;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use tokio::time::{Instant, sleep_until};

use super::log;
use crate::aws::Trust;

pub struct Responder<'a> {
    url: &'a str,
    client: crate::run::Result<reqwest::Client>,
}

impl<'a> Responder<'a> {
    pub fn new(url: &'a str) -> Self {
        // A bad AWS_CA_BUNDLE is itself something to answer about.
        Self { url, client: Trust::from_environment().unwrap_or_default().client_for(url) }
    }

    /// Tries until `deadline`. Only a 2xx counts.
    pub async fn send(self, body: String, deadline: Instant) -> Result<(), String> {
        let client = self.client.map_err(|error| error.to_string())?;
        let mut pause = Duration::from_millis(50);
        loop {
            let left = deadline - Instant::now();
            let limit = (left / 3).clamp(Duration::from_millis(500), Duration::from_secs(10)).min(left);
            // Older URLs are signed over the content type, which must then be empty.
            let request = client.put(self.url).header(CONTENT_TYPE, "").body(body.clone()).timeout(limit);
            let problem = match request.send().await {
                Ok(reply) if reply.status().is_success() => return Ok(()),
                Ok(reply) => format!("HTTP {}", reply.status()),
                Err(error) if error.is_builder() => return Err("the ResponseURL is no URL".to_owned()),
                Err(error) => describe(error),
            };
            let again = Instant::now() + pause;
            if again >= deadline {
                return Err(problem);
            }
            log::warn(&format!("The response was not delivered, and is sent again: {problem}"));
            sleep_until(again).await;
            pause = (pause * 2).min(left / 8).clamp(Duration::from_millis(50), Duration::from_secs(5));
        }
    }
}

fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
