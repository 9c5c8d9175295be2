//! Changing a node's data in the user's editor.

use std::{
    env,
    ffi::OsString,
    fs,
    path::Path,
    process::{Command, Stdio},
};

use clap::Args;
use zk_tokio::{Error, ErrorKind, Node};

use super::{content::refuse_empty, read::no_node};
use crate::{
    context::Context,
    failure::{Failure, Result},
    input::Input,
    java, json,
    output::note,
    path, signals,
};

/// Edit a node's data in $VISUAL or $EDITOR, and write it back unless somebody else has written
#[derive(Args)]
pub(crate) struct Edit {
    path: String,
    /// Accept that the editor leaves the file empty
    #[arg(long)]
    allow_empty: bool,
}

impl Edit {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.target(&self.path)?;
        cx.renews = true;
        cx.may_write_unless(false)?;
        let node = cx.ask(|zk| zk.get_data(&path)).await?;
        // Editors choose their mode by the extension. The file is for its owner's eyes only.
        let extension = Path::new(path::name(&path)).extension().and_then(|text| text.to_str());
        let extension = extension
            .filter(|text| text.len() < 16 && text.chars().all(char::is_alphanumeric))
            .map(|text| format!(".{text}"));
        let draft = tempfile::Builder::new()
            .prefix("zk-edit-")
            .suffix(&extension.unwrap_or_default())
            .tempfile();
        let draft =
            draft.and_then(|draft| fs::write(&draft, &*node.data).map(|()| draft.into_temp_path()));
        let mut draft = draft.map_err(|error| Failure::refused(error).at("the temporary file"))?;
        run_editor(cx, &draft)?;
        // From here on the file holds the user's work, so only a success removes it.
        draft.disable_cleanup(true);
        let saved = self.save(cx, &path, &node, &draft).await;
        draft.disable_cleanup(saved.is_err());
        saved.map_err(|failure| failure.advise(format!("your text is kept in {}", draft.display())))
    }

    async fn save(&self, cx: &mut Context, path: &str, node: &Node, draft: &Path) -> Result {
        let mut data = Input::open_file(draft)?.limited(cx.options.max_reply() as u64)?.bytes()?;
        // Most editors end the last line, which would change a value such as a port or a password.
        if !node.data.ends_with(b"\n")
            && data.pop_if(|last| *last == b'\n').is_some()
            && !node.data.ends_with(b"\r")
        {
            data.pop_if(|last| *last == b'\r');
        }
        if data == *node.data {
            note("the data is unchanged, so nothing was written");
            return Ok(());
        } else if data.is_empty() && !self.allow_empty {
            return Err(refuse_empty().at("the edited file"));
        }
        // A node that was deleted and created again may well have the same version.
        let present = cx.ask(|zk| zk.exists(path)).await?.ok_or_else(|| no_node(path))?;
        if present.mzxid != node.stat.mzxid {
            let changed = Error::new(ErrorKind::BadVersion).with_path(path);
            return Err(changed.with_detail("somebody has written it meanwhile").into());
        }
        let written = cx.write(|zk| zk.set_data_if(path, &data, node.stat.version)).await?;
        cx.out.receipt(json::node(path).stat(written))
    }
}

fn run_editor(cx: &Context, file: &Path) -> Result {
    let named =
        ["VISUAL", "EDITOR"].into_iter().filter_map(env::var_os).find(|name| !name.is_empty());
    let mut editor = editor_command(named)?;
    editor.arg(file);
    java::restore_environment(&mut editor);
    if cx.in_script() {
        editor.stdin(Stdio::null());
    }
    let _left_to_the_editor = signals::claim(signals::FROM_KEYBOARD);
    match editor.status().map_err(|error| Failure::refused(error).at("cannot start the editor"))? {
        status if status.success() => Ok(()),
        status => Err(Failure::refused(format!(
            "the editor has failed ({status}), so nothing was written"
        ))),
    }
}

/// The variable may hold arguments, as for `git`. The file's name follows as an argument of its
/// own, so `sh` never reads it as a command.
#[cfg(unix)]
fn editor_command(named: Option<OsString>) -> Result<Command> {
    let mut line = named.unwrap_or("vi".into());
    line.push(r#" "$1""#);
    let mut editor = Command::new("sh");
    editor.arg("-c").arg(line).arg("sh");
    Ok(editor)
}

/// The variable is split like a line of our shell, which leaves the backslashes of a path alone.
#[cfg(windows)]
fn editor_command(named: Option<OsString>) -> Result<Command> {
    let line = named.unwrap_or_default().to_string_lossy().into_owned();
    let mut words = zookeeper_cli::words::split(&line)?.into_iter();
    let mut editor = words.next().map_or_else(|| Command::new("notepad"), Command::new);
    editor.args(words);
    Ok(editor)
}
