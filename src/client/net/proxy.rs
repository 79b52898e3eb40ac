//! Which proxy a connection goes through, by Go's rules.
//! <https://pkg.go.dev/golang.org/x/net/http/httpproxy#Config>

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use crate::client::config::kubeconfig::error;
use crate::client::config::settings::ProxyVariables;
use crate::model::Error;

/// `proxy_url` is the kubeconfig's, which outranks the variables.
pub fn choose(
    url: &Uri,
    proxy_url: Option<&str>,
    variables: &ProxyVariables,
) -> Result<Option<Intercept>, Error> {
    let (name, proxy) = match (proxy_url, url.scheme_str()) {
        (Some(proxy), _) => ("the kubeconfig's proxy-url", Some(proxy)),
        _ if is_loopback(url) || is_exempt(url, variables.no.as_deref().unwrap_or_default()) => {
            return Ok(None);
        }
        (None, Some("https")) => ("HTTPS_PROXY", variables.https.as_deref()),
        (None, _) => ("HTTP_PROXY", variables.http.as_deref()),
    };
    let Some(proxy) = proxy else { return Ok(None) };
    let with_scheme = if proxy.contains("://") {
        proxy.to_owned()
    } else {
        format!("http://{proxy}")
    };
    let intercept = Matcher::builder().all(with_scheme).build().intercept(url);
    let supported = intercept.filter(|found| {
        matches!(
            found.uri().scheme_str(),
            Some("http" | "https" | "socks5" | "socks5h")
        )
    });
    // The address is not quoted, since it may hold a password.
    supported.map(Some).ok_or_else(|| {
        error(format!(
            "{name} is not the address of an http, https or socks5 proxy"
        ))
    })
}

pub fn is_loopback(url: &Uri) -> bool {
    url.host().is_some_and(is_loopback_host)
}

pub fn is_loopback_host(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|ip| ip.is_loopback())
}

/// The library reads `NO_PROXY` as curl does, so the forms that only Go has are rewritten for it.
fn is_exempt(url: &Uri, no_proxy: &str) -> bool {
    let port = url
        .port_u16()
        .unwrap_or(if url.scheme_str() == Some("https") {
            443
        } else {
            80
        });
    let (port_suffix, only_subdomains) = (
        format!(":{port}"),
        format!(".{}", url.host().unwrap_or_default()),
    );
    let entries: Vec<_> = no_proxy
        .split(',')
        .map(|entry| {
            entry
                .trim()
                .trim_end_matches(&port_suffix)
                .trim_matches(['[', ']'])
        })
        .map(|entry| {
            if entry.starts_with("*.") {
                &entry[1..]
            } else {
                entry
            }
        })
        .filter(|entry| !entry.eq_ignore_ascii_case(&only_subdomains))
        .collect();
    let matcher = Matcher::builder()
        .all("http://proxy")
        .no(entries.join(","))
        .build();
    entries.contains(&"*") || matcher.intercept(url).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(
        url: &str,
        proxy_url: Option<&str>,
        https: &str,
        no: &str,
    ) -> Result<Option<String>, Error> {
        let variables = ProxyVariables {
            https: Some(https.into()),
            http: None,
            no: Some(no.into()),
        };
        Ok(choose(&url.parse().unwrap(), proxy_url, &variables)?
            .map(|proxy| proxy.uri().to_string()))
    }

    #[test]
    fn no_proxy_means_what_it_means_to_go() {
        for (host, no_proxy, is_direct) in [
            ("api.example.com", "", false),
            ("api.example.com", "localhost,", false),
            ("api.example.com", "<local>, EXAMPLE.com", true),
            ("api.example.com", "*.example.com", true),
            ("example.com", ".example.com", false),
            ("api.example.com", "ample.com", false),
            ("api.example.com:6443", "example.com:6443", true),
            ("api.example.com:6443", "example.com:443", false),
            ("192.0.2.7", "192.0.2.0/24", true),
            ("192.0.2.7", "*", true),
            ("[2001:db8::1]", "[2001:db8::1]:443", true),
            ("127.0.0.9", "", true),
        ] {
            let route = route(&format!("https://{host}"), None, "proxy:3128", no_proxy).unwrap();
            assert_eq!(route.is_none(), is_direct, "{host} with {no_proxy}");
        }
    }

    #[test]
    fn the_kubeconfigs_proxy_outranks_the_variables() {
        let route = route(
            "https://127.0.0.1",
            Some("socks5://a:b@jump:1080"),
            "proxy",
            "*",
        );
        assert_eq!(route.unwrap().as_deref(), Some("socks5://jump:1080/"));
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_named_and_never_passed_over() {
        let error = route("https://example.com", None, "socks4://a:secret@proxy", "").unwrap_err();
        assert_eq!(
            error.message,
            "HTTPS_PROXY is not the address of an http, https or socks5 proxy"
        );
    }
}
