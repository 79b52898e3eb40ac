//! ECDSA on the curve P-521, which Go has and rustls' `ring` provider lacks. The provider that has
//! it, aws-lc, would add a large C library to the build.

use std::sync::{Arc, LazyLock};

use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{DerSignature, Signature, VerifyingKey};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, alg_id,
};
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};

const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;

/// An authority may sign with any of these hashes.
#[derive(Debug)]
enum Verifier {
    Sha256,
    Sha384,
    Sha512,
}

/// The `ring` provider, able to verify signatures on this curve too.
pub static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    const OURS: &[&dyn SignatureVerificationAlgorithm] =
        &[&Verifier::Sha512, &Verifier::Sha384, &Verifier::Sha256];
    #[expect(
        deprecated,
        reason = "API servers do not require post-quantum key exchange"
    )]
    let mut provider = rustls::crypto::ring::default_provider();
    let of_ring = provider.signature_verification_algorithms;
    provider.signature_verification_algorithms = WebPkiSupportedAlgorithms {
        all: [of_ring.all, OURS].concat().leak(),
        mapping: [of_ring.mapping, &[(SCHEME, &OURS[..1])]].concat().leak(),
    };
    Arc::new(provider)
});

impl SignatureVerificationAlgorithm for Verifier {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let hash = match self {
            Self::Sha256 => Sha256::digest(message).to_vec(),
            Self::Sha384 => Sha384::digest(message).to_vec(),
            Self::Sha512 => Sha512::digest(message).to_vec(),
        };
        // The library refuses a hash much shorter than the curve. Leading zeros keep its value.
        let padded = [vec![0; Sha512::output_size() - hash.len()], hash].concat();
        let key = VerifyingKey::from_sec1_bytes(public_key).map_err(|_| InvalidSignature)?;
        let signature = Signature::from_der(signature).map_err(|_| InvalidSignature)?;
        key.verify_prehash(&padded, &signature)
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self {
            Self::Sha256 => alg_id::ECDSA_SHA256,
            Self::Sha384 => alg_id::ECDSA_SHA384,
            Self::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Key(p521::ecdsa::SigningKey);

impl Key {
    /// `None` for a key of another kind.
    pub fn parse(der: &PrivateKeyDer<'_>) -> Option<Self> {
        p521::SecretKey::from_der(der.secret_der())
            .ok()
            .map(|key| Self(key.into()))
    }
}

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered
            .contains(&SCHEME)
            .then(|| Box::new(self.clone()) as Box<dyn Signer>)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: DerSignature = self
            .0
            .try_sign(message)
            .map_err(|cause| rustls::Error::General(cause.to_string()))?;
        Ok(signature.as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}
