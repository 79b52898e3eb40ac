//! The ways to get a credential for the chosen user.

pub mod credentials;
mod exec_plugin;
mod oidc;
