//! TLS that accepts the certificates that Go accepts, and no others.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::ext::pkix::ExtendedKeyUsage;

use super::p521;
use crate::client::config::kubeconfig::error;
use crate::model::Error;

/// Whose word counts for a server's certificate.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    /// The authorities in this PEM text.
    Authorities(&'a [u8]),
    System,
    /// `insecure-skip-tls-verify`.
    Anyone,
}

/// In PEM.
pub struct ClientCertificate {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

impl<'a> Trust<'a> {
    pub fn new(authorities: Option<&'a [u8]>, skips_verify: bool) -> Self {
        if skips_verify {
            Self::Anyone
        } else {
            authorities.map_or(Self::System, Self::Authorities)
        }
    }
}

pub fn client_config(
    trust: Trust<'_>,
    certificate: Option<&ClientCertificate>,
) -> Result<ClientConfig, Error> {
    let provider = Arc::clone(&p521::PROVIDER);
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_safe_default_protocol_versions()
        .map_err(|cause| error(cause.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier::new(trust, &provider)?));
    Ok(match certificate {
        Some(certificate) => {
            builder.with_client_cert_resolver(Arc::new(certified_key(certificate, &provider)?))
        }
        None => builder.with_no_client_auth(),
    })
}

/// The chain is passed on unread. rustls would refuse the X.509 version 1 that MicroK8s issues.
fn certified_key(
    certificate: &ClientCertificate,
    provider: &CryptoProvider,
) -> Result<SingleCertAndKey, Error> {
    let chain = certificates_in(&certificate.chain);
    if chain.is_empty() {
        return Err(error("the client certificate is not in PEM"));
    }
    let der = PrivateKeyDer::from_pem_slice(&certificate.key)
        .map_err(|_| error("the client key is not in PEM, or has a passphrase"))?;
    let key = provider.key_provider.load_private_key(der.clone_key()).ok();
    let key =
        key.or_else(|| p521::Key::parse(&der).map(|key| Arc::new(key) as Arc<dyn SigningKey>));
    let unsupported = "the client key is not supported; use RSA of 2048 to 4096 bits, ECDSA on P-256, P-384 or P-521, or Ed25519";
    Ok(CertifiedKey::new(chain, key.ok_or_else(|| error(unsupported))?).into())
}

fn certificates_in(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

#[derive(Debug)]
enum Verifier {
    Authorities {
        certificates: Vec<CertificateDer<'static>>,
        chains: Arc<WebPkiServerVerifier>,
    },
    /// Loaded at the first handshake, since a connection over plain HTTP has none.
    System(
        Arc<CryptoProvider>,
        OnceLock<Result<rustls_platform_verifier::Verifier, rustls::Error>>,
    ),
    Anyone,
}

impl Verifier {
    fn new(trust: Trust<'_>, provider: &Arc<CryptoProvider>) -> Result<Self, Error> {
        Ok(match trust {
            Trust::Anyone => Self::Anyone,
            Trust::System => Self::System(Arc::clone(provider), OnceLock::new()),
            Trust::Authorities(pem) => {
                let certificates = certificates_in(pem);
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates.iter().cloned());
                let chains = WebPkiServerVerifier::builder_with_provider(
                    Arc::new(roots),
                    Arc::clone(provider),
                )
                .build()
                .map_err(|_| error("the certificate authority holds no certificate in PEM"))?;
                Self::Authorities {
                    certificates,
                    chains,
                }
            }
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verifier: &dyn ServerCertVerifier = match self {
            Self::Anyone => return Ok(ServerCertVerified::assertion()),
            Self::Authorities { certificates, .. } if certificates.contains(certificate) => {
                return verify_pinned(certificate, name, now);
            }
            Self::Authorities { chains, .. } => chains.as_ref(),
            Self::System(provider, system) => {
                let load = || rustls_platform_verifier::Verifier::new(Arc::clone(provider));
                system.get_or_init(load).as_ref().map_err(Clone::clone)?
            }
        };
        verifier.verify_server_cert(certificate, intermediates, name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if matches!(self, Self::Anyone) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        rustls::crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &p521::PROVIDER.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if matches!(self, Self::Anyone) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        rustls::crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &p521::PROVIDER.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        p521::PROVIDER
            .signature_verification_algorithms
            .supported_schemes()
    }
}

/// A certificate that is itself among the authorities needs no chain. Its dates, its purpose and
/// its name still count, as in Go.
/// <https://github.com/golang/go/blob/go1.24.0/src/crypto/x509/verify.go>
fn verify_pinned(
    der: &CertificateDer<'_>,
    name: &ServerName<'_>,
    now: UnixTime,
) -> Result<ServerCertVerified, rustls::Error> {
    let certificate = Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
    let content = certificate.tbs_certificate();
    if now.as_secs() < content.validity().not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > content.validity().not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    let purposes = content
        .get_extension::<ExtendedKeyUsage>()
        .map_err(|_| CertificateError::BadEncoding)?;
    if let Some((_, ExtendedKeyUsage(purposes))) = purposes
        && !purposes.contains(&ID_KP_SERVER_AUTH)
        && !purposes.contains(&ANY_EXTENDED_KEY_USAGE)
    {
        return Err(CertificateError::InvalidPurpose.into());
    }
    verify_server_name(&ParsedCertificate::try_from(der)?, name)?;
    Ok(ServerCertVerified::assertion())
}
