//! Connections: TCP, proxies and TLS.

pub mod connector;
mod p521;
pub mod proxy;
pub mod tls;
