//! Where a process serves something over HTTP.

use std::{net::IpAddr, str::FromStr};

use crate::base::ParseError;

/// A port, or a URL on loopback.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// `None` if both HTTP and HTTPS are to be tried.
    pub is_tls: Option<bool>,
    pub host: String,
    pub port: u16,
    pub path: Option<String>,
}

impl FromStr for Address {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let read = || {
            let (is_tls, rest) = match text.split_once("://") {
                Some((scheme @ ("http" | "https"), rest)) => (Some(scheme == "https"), rest),
                Some(_) => return None,
                None => (None, text),
            };
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            let (host, port) = authority.rsplit_once(':').unwrap_or(("", authority));
            let host = if ["", "localhost"].contains(&host) { "127.0.0.1" } else { host };
            // A scrape carries a token and trusts any certificate, so it must not leave the machine.
            host.trim_matches(['[', ']']).parse().ok().filter(IpAddr::is_loopback)?;
            let path = Some(path.to_owned()).filter(|it| it.len() > 1);
            let port = port.parse().ok().filter(|it| *it > 0)?;
            text.bytes().all(|it| it.is_ascii_graphic()).then(|| Self {
                is_tls,
                host: host.to_owned(),
                port,
                path,
            })
        };
        read().ok_or_else(|| {
            let text = text.escape_debug();
            ParseError(format!("`{text}` is not a port, or a URL on loopback such as `https://127.0.0.1:8443/metrics`"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_can_be_named() {
        for text in
            ["8080", ":8080", "localhost:8080/m", "https://[::1]:8080", "http://127.0.0.2:8080/"]
        {
            assert_eq!(text.parse::<Address>().map(|it| it.port), Ok(8080), "{text}");
        }
        for text in [
            "0",
            "http://example.test:80",
            "10.0.0.1:80",
            "ftp://localhost:1",
            "http://127.0.0.1:1@a.test:1",
            ":1/a b",
        ] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
