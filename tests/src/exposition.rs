//! Prometheus's text format.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};

use crate::wait::PATIENCE;

/// The client's metrics, as an exporter gave them at one moment.
#[derive(Debug)]
pub struct Exposition(pub String);

impl Exposition {
    /// Asks an exporter over HTTP.
    #[track_caller]
    pub fn scrape(exporter: SocketAddr) -> Self {
        let mut socket = TcpStream::connect(exporter).expect("cannot reach the exporter");
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        let response = io::read_to_string(socket).expect("no answer from the exporter");
        let (head, body) = response.split_once("\r\n\r\n").expect("no HTTP response");
        assert!(head.starts_with("HTTP/1.0 200"), "{head}");
        Self(body.into())
    }

    /// The value of one client's series. `series` is a name without `zookeeper_client_`, followed by
    /// the further labels, as in `requests_total op=create`.
    pub fn value(&self, client: &str, series: &str) -> Option<f64> {
        let mut words = series.split(' ');
        let mut wanted = format!("zookeeper_client_{}{{client=\"{client}\"", words.next()?);
        for (label, value) in words.filter_map(|word| word.split_once('=')) {
            wanted += &format!(",{label}=\"{value}\"");
        }
        wanted += "} ";
        self.0.lines().find_map(|line| line.strip_prefix(&wanted)?.parse().ok())
    }

    /// Whether each of these series has its value.
    pub fn has(&self, client: &str, values: &[(&str, u32)]) -> bool {
        values.iter().all(|&(series, value)| self.value(client, series) == Some(value.into()))
    }
}
