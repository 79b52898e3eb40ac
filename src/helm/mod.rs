//! Helm's side: its storage, its flags, its charts, its install order, and the `helm` program.

mod chart;
pub mod declared_note;
pub mod digest;
mod flags;
mod helmignore;
pub mod install_order;
mod journals;
mod line_ends;
mod post_renderer;
mod program;
mod record;
mod storage;
mod template;
mod template_scan;

pub use self::chart::ChartFiles;
pub use self::flags::{Flag, HelmFlags, long_name, takes_value};
pub use self::journals::{ALL_JOURNALS, JournalPart, ListedJournal, journal_release};
pub use self::line_ends::LineEnds;
pub use self::post_renderer::{POST_RENDER_COMMAND, UsersPostRenderer};
pub use self::program::{
    Helm, RenderMode, is_missing_crd, is_template_failure, names_missing_kind,
};
pub use self::record::{Details, Hook, Record};
pub use self::storage::{
    CARRYING, DECODING_THREADS, Driver, RECORDS, RevisionMeta, Storage, StoredRecord,
};
pub use self::template_scan::TemplateScan;
