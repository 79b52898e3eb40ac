//! The code of the `helm-drift` program. Its interface is the command line: this is no library.

mod compare;
mod manifest;
mod object;
mod patch;
mod verdict;
