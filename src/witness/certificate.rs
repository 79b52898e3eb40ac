//! The webhook's certificate, which follows its files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::client::TLS_PROVIDER;
use crate::files;
use crate::model::{Code, Error};

/// In PEM.
#[derive(Clone, Debug)]
pub struct CertificateFiles {
    pub chain: PathBuf,
    pub key: PathBuf,
}

/// Reads the files for each handshake. The API server keeps its connections, so those are rare.
#[derive(Debug)]
struct Reloading {
    files: CertificateFiles,
    /// It serves while one file is new and the other is not yet.
    last_usable: Mutex<Arc<CertifiedKey>>,
}

impl CertificateFiles {
    /// Fails if the files cannot be used now.
    pub fn server_config(&self) -> Result<ServerConfig, Error> {
        let resolver = Reloading {
            files: self.clone(),
            last_usable: Mutex::new(self.read()?),
        };
        let builder = ServerConfig::builder_with_provider(Arc::clone(&TLS_PROVIDER))
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::new(Code::Configuration, cause.to_string()))?;
        Ok(builder
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(resolver)))
    }

    fn read(&self) -> Result<Arc<CertifiedKey>, Error> {
        let unusable = |path: &Path, cause: &dyn std::fmt::Display| {
            Error::new(Code::Configuration, format!("{}: {cause}", path.display()))
        };
        let read = |path| files::read(path).map_err(|cause| unusable(path, &cause));
        let chain = read(&self.chain)?;
        let chain: Vec<_> = CertificateDer::pem_slice_iter(&chain).flatten().collect();
        if chain.is_empty() {
            return Err(unusable(&self.chain, &"it has no certificate in PEM"));
        }
        let key = PrivateKeyDer::from_pem_slice(&read(&self.key)?)
            .map_err(|_| unusable(&self.key, &"it has no key in PEM without a passphrase"))?;
        let certified = CertifiedKey::from_der(chain, key, &TLS_PROVIDER);
        certified.map(Arc::new).map_err(|cause| {
            let chain = self.chain.display();
            unusable(
                &self.key,
                &format!("it is no usable key of {chain}: {cause}"),
            )
        })
    }
}

impl ResolvesServerCert for Reloading {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let last_usable = self.last_usable.lock();
        let mut last_usable = last_usable.unwrap_or_else(PoisonError::into_inner);
        if let Ok(current) = self.files.read() {
            *last_usable = current;
        }
        Some(Arc::clone(&last_usable))
    }
}
