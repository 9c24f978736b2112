//! An HTTP server on a free loopback port, with or without TLS.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http_body::Body as _;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use tokio::net::TcpSocket;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use crate::sync::{block_on, spawn};
use crate::wire::Reply;

/// Dropping it closes the port and every connection.
pub(crate) struct Server {
    pub address: SocketAddr,
    task: JoinHandle<()>,
}

impl Server {
    /// Where `handle` gives no reply, the connection is closed without one.
    pub fn start<H, F>(tls: Option<TlsAcceptor>, handle: H) -> Self
    where
        H: Fn(http::Request<Bytes>) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = Option<Reply>> + Send + 'static,
    {
        let listener = block_on(async {
            let socket = TcpSocket::new_v4()?;
            socket.bind(([127, 0, 0, 1], 0).into())?;
            socket.listen(4096)
        });
        let listener = listener.expect("a loopback port is free");
        let address = listener.local_addr().expect("the listener has an address");
        let service = hyper::service::service_fn(move |request| {
            let handle = handle.clone();
            async move { handle(read_whole(request).await?).await.ok_or(io::Error::from(io::ErrorKind::ConnectionReset)) }
        });
        let task = spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let Ok((stream, _)) = listener.accept().await else { continue };
                while connections.try_join_next().is_some() {}
                let (service, tls) = (service.clone(), tls.clone());
                connections.spawn(async move {
                    stream.set_nodelay(true).ok()?;
                    let http = http1::Builder::new();
                    match tls {
                        Some(tls) => {
                            http.serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service).await.ok()
                        }
                        None => http.serve_connection(TokioIo::new(stream), service).await.ok(),
                    }
                });
            }
        });
        Self { address, task }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The one copy that an upload undergoes: keeping hyper's own buffers would pin far more than the body.
async fn read_whole(request: http::Request<Incoming>) -> io::Result<http::Request<Bytes>> {
    let (parts, mut body) = request.into_parts();
    let mut bytes = Vec::with_capacity(body.size_hint().lower() as usize);
    while let Some(frame) = body.frame().await {
        if let Some(data) = frame.map_err(io::Error::other)?.data_ref() {
            bytes.extend_from_slice(data);
        }
    }
    Ok(http::Request::from_parts(parts, bytes.into()))
}

/// An acceptor for loopback, and the PEM of the new authority that signed its certificate.
pub(crate) fn new_tls() -> anyhow::Result<(TlsAcceptor, String)> {
    // The default curve, P-384, would make each handshake cost both sides milliseconds.
    let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    authority.distinguished_name.push(DnType::CommonName, "testbed authority");
    let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;

    let key = new_key()?;
    let mut leaf = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
    leaf.use_authority_key_identifier_extension = true;
    let chain = vec![leaf.signed_by(&key, &authority)?.der().clone()];

    #[allow(deprecated, reason = "the workspace builds one TLS provider, and loopback needs no post-quantum exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, rustls::pki_types::PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    Ok((TlsAcceptor::from(Arc::new(config)), authority.pem()))
}
