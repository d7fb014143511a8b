//! Throwaway certificates.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::crypto::CryptoProvider;

use crate::error::{Context, Result};

/// The program's choice of cryptography, or else ring, which becomes its choice. With two
/// providers linked in and none chosen, rustls would panic.
pub(crate) fn crypto_provider() -> Arc<CryptoProvider> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with any C compiler"
    )]
    let ring = rustls::crypto::ring::default_provider;
    let _ = ring().install_default();
    CryptoProvider::get_default().map_or_else(|| ring().into(), Arc::clone)
}

/// A certificate and its key, in PEM.
#[derive(Clone)]
pub(crate) struct Credential {
    pub(crate) certificate: String,
    pub(crate) key: String,
}

/// A certificate authority. Its key leaves memory only if another program has to sign with it.
pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(crate) fn new(name: &str) -> Result<Self> {
        let create = || {
            let mut params = params(name, None, &[])?;
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.key_usages =
                vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
            CertifiedIssuer::self_signed(params, new_key()?)
        };
        create().map(Self).could_not("make a certificate authority")
    }

    pub(crate) fn certificate(&self) -> String {
        self.0.pem()
    }

    pub(crate) fn credential(&self) -> Credential {
        Credential { certificate: self.certificate(), key: self.0.key().serialize_pem() }
    }

    /// A client certificate for `user` in `group`, which can also serve `hosts`.
    pub(crate) fn issue(
        &self,
        user: &str,
        group: Option<&str>,
        hosts: &[&str],
    ) -> Result<Credential> {
        let create = || -> Result<_, rcgen::Error> {
            let mut params = params(user, group, hosts)?;
            // Strict verifiers, such as Python's by default, require the extensions of RFC 5280.
            params.use_authority_key_identifier_extension = true;
            params.is_ca = IsCa::ExplicitNoCa;
            params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
            if !hosts.is_empty() {
                params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
            }
            let key = new_key()?;
            Ok(Credential {
                certificate: params.signed_by(&key, &self.0)?.pem(),
                key: key.serialize_pem(),
            })
        };
        create().could_not("make a certificate")
    }
}

/// P-256, since the API server checks a signature on each request and Go's P-384 is far slower.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn params(
    name: &str,
    group: Option<&str>,
    hosts: &[&str],
) -> Result<CertificateParams, rcgen::Error> {
    let mut params =
        CertificateParams::new(hosts.iter().map(|&host| host.to_owned()).collect::<Vec<_>>())?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    if let Some(group) = group {
        params.distinguished_name.push(DnType::OrganizationName, group);
    }
    Ok(params)
}

/// A private key and its public key, in PEM, to sign service account tokens with.
pub(crate) fn signing_keys() -> Result<(String, String)> {
    let key = new_key().could_not("make a key")?;
    Ok((key.serialize_pem(), key.public_key_pem()))
}

/// A request for a client certificate, and its new key, in PEM.
pub(crate) fn signing_request(user: &str, group: &str) -> Result<(String, String)> {
    let create = || -> Result<_, rcgen::Error> {
        let key = new_key()?;
        Ok((params(user, Some(group), &[])?.serialize_request(&key)?.pem()?, key.serialize_pem()))
    };
    create().could_not("ask for a certificate")
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use super::*;

    #[test]
    fn certificates_pass_strict_verification() {
        let (directory, authority) = (tempfile::tempdir().unwrap(), Authority::new("ca").unwrap());
        fs::write(directory.path().join("ca.crt"), authority.certificate()).unwrap();
        for (purpose, credential) in [
            ("sslserver", authority.issue("api", None, &["127.0.0.1", "web.shop.svc"]).unwrap()),
            ("sslclient", authority.issue("admin", Some("system:masters"), &[]).unwrap()),
            ("any", authority.credential()),
        ] {
            fs::write(directory.path().join("tls.crt"), credential.certificate).unwrap();
            let output = Command::new("openssl")
                .args([
                    "verify",
                    "-x509_strict",
                    "-purpose",
                    purpose,
                    "-CAfile",
                    "ca.crt",
                    "tls.crt",
                ])
                .current_dir(directory.path())
                .output()
                .expect("this test needs `openssl` on PATH");
            assert!(output.status.success(), "{purpose}: {output:?}");
        }
    }
}
