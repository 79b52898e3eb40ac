//! What a watch knows at one moment.
