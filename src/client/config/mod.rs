//! Which server, user and namespace a run goes to, from the flags and the kubeconfig.

pub mod endpoint;
pub mod kubeconfig;
pub mod settings;
