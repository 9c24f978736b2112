//! HTTP clients, which trust the certificates in `AWS_CA_BUNDLE` if that is set and otherwise the system's.

use std::time::Duration;

use aws_sdk_s3::config::SharedHttpClient;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_runtime_api::client::http::{HttpConnectorSettings, SharedHttpConnector, http_client_fn};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::redirect::Policy;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::progress::Metered;
use crate::run::{Error, Result};

/// S3 closes a connection that has been idle for about 20 seconds.
const IDLE: Duration = Duration::from_secs(15);

#[derive(Clone, Default)]
pub struct Trust {
    bundle: Option<Vec<CertificateDer<'static>>>,
}

impl Trust {
    pub fn from_environment() -> Result<Self> {
        let Some(path) = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty()) else {
            return Ok(Self::default());
        };
        let unusable =
            |problem: &dyn std::fmt::Display| Error::Setup(format!("AWS_CA_BUNDLE ({}): {problem}", path.display()));
        let found = CertificateDer::pem_file_iter(&path).map_err(|error| unusable(&error))?.flatten();
        // The SDK panics on a certificate that rustls refuses.
        let bundle: Vec<_> =
            found.filter(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok()).collect();
        if bundle.is_empty() {
            return Err(unusable(&"it holds no certificate in PEM format"));
        }
        Ok(Self { bundle: Some(bundle) })
    }

    /// A new pool of connections.
    pub(super) fn connector(&self, reply_timeout: Duration) -> Result<SharedHttpConnector> {
        let mut store = TrustStore::empty().with_native_roots(self.bundle.is_none());
        for certificate in self.bundle.iter().flatten() {
            let body = BASE64_STANDARD.encode(certificate);
            store.add_pem_certificate(format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n"));
        }
        let context = TlsContext::builder().with_trust_store(store).build().map_err(setup)?;
        let connector = SharedHttpConnector::new(
            Connector::builder()
                .connector_settings(HttpConnectorSettings::builder().connect_timeout(reply_timeout / 2).build())
                .proxy_config(ProxyConfig::from_env())
                .pool_idle_timeout(IDLE)
                .tls_provider(Provider::Rustls(CryptoMode::Ring))
                .tls_context(context)
                .build(),
        );
        Ok(SharedHttpConnector::new(Metered(connector)))
    }

    /// A client for a presigned URL.
    pub fn client_for(&self, url: &str) -> Result<reqwest::Client> {
        let roots = match &self.bundle {
            _ if url.starts_with("http:") => Vec::new(),
            Some(bundle) => bundle.clone(),
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots);
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but it is the SDK's stack and cross-compiles"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = rustls::ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let tls = tls.map_err(setup)?.with_root_certificates(store).with_no_client_auth();
        reqwest::Client::builder().tls_backend_preconfigured(tls).redirect(Policy::none()).build().map_err(setup)
    }
}

pub fn sdk_client(connector: SharedHttpConnector) -> SharedHttpClient {
    http_client_fn(move |_, _| connector.clone())
}

fn setup(error: impl ToString) -> Error {
    Error::Setup(error.to_string())
}
