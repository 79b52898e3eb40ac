//! Reads the values of flags.

use std::net::SocketAddr;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::object::duration;
use crate::rules::Expiry;

/// An unset variable in a script must not come to mean "all".
pub fn not_blank<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<T, String> {
    if text.trim().is_empty() {
        Err("it is empty".into())
    } else {
        text.parse().map_err(|error: T::Err| error.to_string())
    }
}

/// The time that lies this long ahead, rounded up to a second.
pub fn expiry_after(text: &str) -> Result<Expiry, &'static str> {
    let length = duration::parse(text).filter(SignedDuration::is_positive);
    let end = length.and_then(|length| Timestamp::now().checked_add(length).ok());
    let end = end.and_then(|end| Timestamp::from_second(end.as_second() + 1).ok());
    end.map(Expiry)
        .ok_or("write a number above 0 and its unit, such as 90m, 12h or 7d")
}

/// Go's form, such as `90s` or `1m30s`.
pub fn time_limit(text: &str) -> Result<Duration, &'static str> {
    let parsed = if text == "0" {
        Ok(SignedDuration::ZERO)
    } else {
        text.parse()
    };
    match parsed.map(Duration::try_from) {
        Ok(Ok(duration)) if !text.contains(' ') => Ok(duration),
        _ => Err("write a number and its unit, such as 90s or 5m"),
    }
}

/// As Go programs take it, where `:9090` is every address.
pub fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let spelled_out = match text.rsplit_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    spelled_out
        .parse()
        .map_err(|_| "write an IP address and a port, such as 127.0.0.1:9090")
}

pub fn loopback_address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = listen_address(text)?;
    address.ip().is_loopback().then_some(address).ok_or(
        "the page has no sign-in, so only a loopback address such as 127.0.0.1:8080 is allowed",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_takes_only_a_loopback_address() {
        let texts = ["localhost:80", "[::1]:80", ":80", "0.0.0.0:80", "80"];
        assert_eq!(
            texts.map(|text| listen_address(text).is_ok()),
            [true, true, true, true, false]
        );
        assert_eq!(
            texts.map(|text| loopback_address(text).is_ok()),
            [true, true, false, false, false]
        );
    }

    #[test]
    fn durations_are_written_as_in_go() {
        assert_eq!(
            ["1m30s", "1.5h", "250ms", "0"].map(|text| time_limit(text).unwrap().as_millis()),
            [90_000, 5_400_000, 250, 0]
        );
        for text in [
            "",
            "5",
            "m",
            "-1s",
            "1d",
            "1s ",
            &format!("{}h", "9".repeat(400)),
        ] {
            assert!(time_limit(text).is_err(), "{text}");
        }
    }
}
