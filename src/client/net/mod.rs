//! Connections: TCP, proxies and TLS.

pub mod connector;
pub mod p521;
pub mod proxy;
pub mod tls;
