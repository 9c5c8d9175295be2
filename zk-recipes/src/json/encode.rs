//! From a value to the text of a node.

use serde::{Serialize, de::DeserializeOwned};
use zk_client::{Error, ErrorKind, Result};

use super::{finite::is_finite, reason::cause};

/// The JSON of a value, for a write of your own, such as one in a fenced `multi`.
///
/// A value that its own type could not read again would be a bad one to every reader. So that fails
/// as [`BadArguments`](ErrorKind::BadArguments), as does one with no JSON form, such as NaN or a map
/// whose keys are lists.
///
/// ```
/// assert_eq!(zk_recipes::json::encode(&vec![1, 2])?, "[1,2]");
/// assert!(zk_recipes::json::encode(&Some(f64::NAN)).is_err());
/// # Ok::<(), zk_client::Error>(())
/// ```
pub fn encode<T: Serialize + DeserializeOwned>(value: &T) -> Result<String> {
    let text = to_text(value)?;
    match serde_json::from_str::<T>(&text) {
        Ok(_) => Ok(text),
        Err(error) => Err(refusal("the value's type cannot read its own JSON", &cause(&error))),
    }
}

pub(super) fn to_text(value: &impl Serialize) -> Result<String> {
    const NO_FORM: &str = "the value cannot be written as JSON";
    let text = serde_json::to_string(value).map_err(|error| refusal(NO_FORM, &cause(&error)))?;
    if is_finite(value) { Ok(text) } else { Err(refusal(NO_FORM, "a number is NaN or infinite")) }
}

fn refusal(what: &str, why: &str) -> Error {
    Error::new(ErrorKind::BadArguments).with_detail(format!("{what}: {why}"))
}
