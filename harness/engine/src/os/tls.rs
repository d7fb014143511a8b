//! TLS for our own servers, and for their clients.

use std::sync::Arc;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, TlsConnector, server::TlsStream};
use tracing::warn;

use crate::{
    error::{Context, Result},
    os::pki::{Credential, crypto_provider},
};

const ACTION: &str = "set up TLS";

fn roots(authority: &str) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authority.as_bytes()).flatten());
    roots
}

fn decode(ours: &Credential) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    let certificate =
        CertificateDer::from_pem_slice(ours.certificate.as_bytes()).could_not(ACTION)?;
    Ok((vec![certificate], PrivateKeyDer::from_pem_slice(ours.key.as_bytes()).could_not(ACTION)?))
}

/// Lets in only the clients that `authority` vouches for.
pub(crate) fn acceptor(ours: &Credential, authority: &str, protocol: &str) -> Result<TlsAcceptor> {
    let verifier =
        WebPkiClientVerifier::builder_with_provider(roots(authority).into(), crypto_provider())
            .build()
            .could_not(ACTION)?;
    acceptor_with(ours, verifier, &[protocol])
}

/// Lets in any client.
pub(crate) fn open_acceptor(ours: &Credential) -> Result<TlsAcceptor> {
    acceptor_with(ours, WebPkiClientVerifier::no_client_auth(), &["http/1.1"])
}

/// Lets in any client as the API server does. A certificate, if it shows one, must be from `authority`.
pub(crate) fn api_acceptor(ours: &Credential, authority: &str) -> Result<TlsAcceptor> {
    let verifier =
        WebPkiClientVerifier::builder_with_provider(roots(authority).into(), crypto_provider());
    acceptor_with(
        ours,
        verifier.allow_unauthenticated().build().could_not(ACTION)?,
        &["h2", "http/1.1"],
    )
}

fn acceptor_with(
    ours: &Credential,
    verifier: Arc<dyn ClientCertVerifier>,
    protocols: &[&str],
) -> Result<TlsAcceptor> {
    let config = ServerConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()
        .could_not(ACTION)?;
    let (chain, key) = decode(ours)?;
    let mut config = config
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key)
        .could_not(ACTION)?;
    config.alpn_protocols = protocols.iter().map(|&it| it.into()).collect();
    Ok(Arc::new(config).into())
}

/// Gives each client that is let in to `converse`. One that hangs up is no error of ours.
pub(crate) async fn serve<F: Future + Send + 'static>(
    listener: TcpListener,
    acceptor: TlsAcceptor,
    converse: impl FnOnce(TlsStream<TcpStream>) -> F + Clone + Send + 'static,
) -> Result<()> {
    loop {
        let (socket, peer) = listener.accept().await.could_not("accept a connection")?;
        let _ = socket.set_nodelay(true);
        let (handshake, converse) = (acceptor.accept(socket), converse.clone());
        tokio::spawn(async move {
            match handshake.await {
                Ok(stream) => drop(converse(stream).await),
                Err(error) => warn!(%peer, "no TLS handshake: {error}"),
            }
        });
    }
}

pub(crate) async fn serve_https(
    listener: std::net::TcpListener,
    acceptor: TlsAcceptor,
    router: Router,
) -> Result<()> {
    let listener = listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
    let service = TowerToHyperService::new(router);
    serve(listener.could_not("listen")?, acceptor, |stream| {
        http1::Builder::new().serve_connection(TokioIo::new(stream), service)
    })
    .await
}
pub(crate) fn connector(
    ours: &Credential,
    authority: &str,
    protocol: &str,
) -> Result<TlsConnector> {
    let config = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()
        .could_not(ACTION)?;
    let (chain, key) = decode(ours)?;
    let mut config = config
        .with_root_certificates(roots(authority))
        .with_client_auth_cert(chain, key)
        .could_not(ACTION)?;
    config.alpn_protocols = vec![protocol.into()];
    Ok(Arc::new(config).into())
}
