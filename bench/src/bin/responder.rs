//! Serves canned answers on a loopback port, which it prints.

use std::net::{Ipv4Addr, TcpListener};
use std::{io, thread};

use clap::Parser;
use zk_bench::responder::{self, Names};

#[derive(Parser)]
struct Args {
    #[arg(default_value_t)]
    names: Names,
}

fn main() -> io::Result<()> {
    let Args { names } = Args::parse();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    println!("{}", listener.local_addr()?);
    loop {
        let (socket, _) = listener.accept()?;
        thread::spawn(move || match responder::serve(&socket, names) {
            // An I/O error is only a worker that has gone.
            Err(error) if !error.is::<io::Error>() => eprintln!("responder: {error}"),
            _ => {}
        });
    }
}
