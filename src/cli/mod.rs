//! What every command starts from: the words of the command line, the flags that all share, the
//! environment, input files, the runtime and signals.

pub mod arguments;
mod common_flags;
pub mod copy_out;
pub mod environment;
mod global_flags;
pub mod helmfile_calls;
pub mod input;
mod invocation;
pub mod parsers;
pub mod plugin_namespace;
pub mod real_helm;
mod runtime;
mod signals;

pub use self::common_flags::CommonFlags;
pub use self::global_flags::{ContextsFlag, GlobalFlags};
pub use self::invocation::invocation;
pub use self::runtime::SessionSettings;
