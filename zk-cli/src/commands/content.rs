//! The data that a command is to write.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use zk_tokio::Data;

use crate::{
    context::Context,
    failure::{Failure, Result},
};

#[derive(Args)]
pub(super) struct Content {
    /// The data, or `-` for standard input; put `--` before any that starts with a dash
    #[arg(allow_negative_numbers = true, group = "content")]
    data: Option<OsString>,
    /// Take the data from a file, or from standard input for `-`
    #[arg(short, long, group = "content")]
    file: Option<PathBuf>,
    /// Write null, which Java tells from empty data
    #[arg(long, group = "content")]
    null: bool,
    /// The data is given in Base64
    #[arg(short, long, conflicts_with = "null")]
    base64: bool,
    /// Accept a file or standard input that is empty
    #[arg(long)]
    allow_empty: bool,
}

impl Content {
    pub(super) fn require(&self, cx: &Context) -> Result<Data> {
        self.read(cx)?.ok_or_else(|| {
            Failure::usage("it needs DATA, --file or --null")
                .advise("`-` as DATA reads standard input")
        })
    }

    pub(super) fn read(&self, cx: &Context) -> Result<Option<Data>> {
        let mut bytes = match (&self.data, &self.file) {
            // In the shell, as in zkCli, a dash is data.
            (Some(dash), _) if dash == "-" && !cx.in_shell() => {
                self.read_file(cx, Path::new("-"))?
            }
            (Some(data), _) => data.as_encoded_bytes().to_vec(),
            (_, Some(file)) => self.read_file(cx, file)?,
            _ => return Ok(self.null.then_some(Data::NULL)),
        };
        if self.base64 {
            // `base64` breaks its output into lines.
            bytes.retain(|byte| !byte.is_ascii_whitespace());
            bytes = BASE64_STANDARD
                .decode(bytes)
                .map_err(|error| Failure::usage(error).at("the data is not Base64"))?;
        }
        Ok(Some(Data::copy_from(bytes)))
    }

    /// No input at all is what a command that has failed leaves in a pipe or a file.
    fn read_file(&self, cx: &Context, file: &Path) -> Result<Vec<u8>> {
        let limit = cx.options.max_request() as u64 * if self.base64 { 2 } else { 1 };
        let input = cx.open(file)?.limited(limit)?;
        let name = input.name().to_owned();
        let bytes = input.bytes()?;
        let is_empty = if self.base64 { bytes.trim_ascii().is_empty() } else { bytes.is_empty() };
        if is_empty && !self.allow_empty { Err(refuse_empty().at(name)) } else { Ok(bytes) }
    }
}

pub(super) fn refuse_empty() -> Failure {
    Failure::refused("it is empty, so nothing was written").advise("--allow-empty accepts that")
}
