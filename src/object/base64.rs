//! Base64 that decodes as leniently as Go does, with SIMD where the processor has it.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::GeneralPurposeConfig;

const CONFIG: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
static ENGINE: LazyLock<base64::engine::Simd> =
    LazyLock::new(|| base64::engine::Simd::standard(CONFIG));
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static ENGINE: LazyLock<base64::engine::GeneralPurpose> =
    LazyLock::new(|| base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, CONFIG));

pub fn encode(bytes: &[u8]) -> String {
    ENGINE.encode(bytes)
}

/// `None` unless it is the base64 of UTF-8.
pub fn decode_text(encoded: impl AsRef<[u8]>) -> Option<String> {
    String::from_utf8(decode(encoded)?).ok()
}

/// Skips line breaks, as Go's decoder does.
pub fn decode(text: impl AsRef<[u8]>) -> Option<Vec<u8>> {
    let text = text.as_ref();
    ENGINE.decode(text).ok().or_else(|| {
        let joined: Vec<u8> = text
            .iter()
            .copied()
            .filter(|byte| !matches!(byte, b'\r' | b'\n'))
            .collect();
        ENGINE.decode(joined).ok()
    })
}
