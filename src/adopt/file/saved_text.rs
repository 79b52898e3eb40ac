//! A file's text, and how to save another text with the same encoding and line ends.

use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use regex::Regex;
use similar::ChangeTag;

use crate::object::diff::diff;

use crate::manifest::{ManifestError, encoding};

static LINE_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\r\n|\r|\n").expect("the pattern is valid"));

#[derive(Clone)]
pub struct SavedText {
    pub bytes: Vec<u8>,
    /// Without a byte-order mark, and with `\n` for line ends.
    pub text: String,
}

impl SavedText {
    pub fn new(bytes: Vec<u8>) -> Result<Self, ManifestError> {
        let saved = Self {
            text: encoding::decode(&bytes)?,
            bytes,
        };
        if saved.bytes_for(&saved.text) != saved.bytes {
            let problem = "its encoding could not be kept; save the file as UTF-8";
            return Err(ManifestError::new(1, problem));
        }
        Ok(saved)
    }

    /// A line that stays keeps its own end, and a new one gets that of the first.
    pub fn bytes_for(&self, text: &str) -> Vec<u8> {
        let (encoding, mark) = Encoding::for_bom(&self.bytes).unwrap_or((UTF_8, 0));
        let (saved, _) = encoding.decode_without_bom_handling(&self.bytes[mark..]);
        let ends: Vec<_> = LINE_END.find_iter(&saved).map(|end| end.as_str()).collect();
        let mut whole = String::new();
        let [old, new] =
            [&self.text, text].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        for line in diff(&old, &new, None)
            .iter()
            .flat_map(|edit| edit.iter_changes(&old, &new))
            .filter(|line| line.tag() != ChangeTag::Delete)
        {
            let end = line
                .old_index()
                .and_then(|index| ends.get(index))
                .or(ends.first());
            whole += &line.value().replace('\n', end.unwrap_or(&"\n"));
        }
        let mut bytes = self.bytes[..mark].to_vec();
        if encoding == UTF_8 {
            bytes.extend(whole.bytes());
        } else {
            let to_bytes = if encoding == UTF_16BE {
                u16::to_be_bytes
            } else {
                u16::to_le_bytes
            };
            bytes.extend(whole.encode_utf16().flat_map(to_bytes));
        }
        bytes
    }
}
