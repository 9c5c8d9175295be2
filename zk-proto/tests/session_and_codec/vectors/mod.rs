//! Exchanges that were recorded between the Java client and a real server, byte for byte.

mod codec;
mod notation;
mod session;

/// One exchange of `wire-vectors.txt`, whose head explains the format.
struct Vector {
    name: &'static str,
    messages: Vec<Message>,
}

struct Message {
    is_from_client: bool,
    is_handshake: bool,
    /// With the length in front.
    bytes: Vec<u8>,
    /// What the file says that the bytes mean.
    meaning: &'static str,
}

impl Message {
    fn frame(&self) -> &[u8] {
        &self.bytes[4..]
    }
}

fn all() -> Vec<Vector> {
    let entries = include_str!("wire-vectors.txt").split("\n# ").skip(1);
    let vectors: Vec<_> = entries.map(parse).collect();
    assert_eq!(vectors.len(), 72);
    vectors
}

fn named(name: &str) -> Vector {
    all().into_iter().find(|vector| vector.name == name).unwrap()
}

fn parse(entry: &'static str) -> Vector {
    let mut lines = entry.lines().filter(|line| !line.is_empty() && !line.starts_with("##"));
    let (name, meanings) = lines.next().unwrap().split_once(':').unwrap();
    let messages = lines.zip(meanings.split(" | ").skip(1)).enumerate();
    let connects = ["connect_", "reconnect_", "sasl_"].iter().any(|start| name.starts_with(start));
    let messages = messages.map(|(index, (line, meaning))| {
        let byte = |at| u8::from_str_radix(&line[at..at + 2], 16).unwrap();
        Message {
            is_from_client: line.starts_with('>'),
            is_handshake: connects && index < 2,
            bytes: (2..line.len()).step_by(2).map(byte).collect(),
            meaning: &meaning[2..],
        }
    });
    Vector { name, messages: messages.collect() }
}
