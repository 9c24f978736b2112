//! The credentials of a profile that the user has named. The SDK's chain would prefer keys in the environment.

use aws_config::Region;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use aws_sdk_s3::config::SharedHttpClient;

use super::failure::root_cause;

#[derive(Debug)]
pub struct NamedProfile {
    name: String,
    provider: ProfileFileCredentialsProvider,
}

impl NamedProfile {
    /// `region` and `http` serve a profile that assumes a role.
    pub async fn new(name: &str, region: Option<String>, http: SharedHttpClient) -> Self {
        let region = RegionProviderChain::first_try(region.map(Region::new))
            .or_else(EnvironmentVariableRegionProvider::new())
            .or_else(ProfileFileRegionProvider::builder().profile_name(name).build())
            .or_else(super::ANY_REGION);
        let config = ProviderConfig::without_region()
            .with_region(region.region().await)
            .with_behavior_version(Some(super::behavior()))
            .with_http_client(http);
        let provider = ProfileFileCredentialsProvider::builder().configure(&config).profile_name(name).build();
        Self { name: name.to_owned(), provider }
    }
}

impl ProvideCredentials for NamedProfile {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.provider.provide_credentials().await.map_err(|error| {
                CredentialsError::invalid_configuration(format!("profile {:?}: {}", self.name, root_cause(&error)))
            })
        })
    }
}
