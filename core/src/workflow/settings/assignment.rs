//! `/merge=forbid`: patches as people type them.

use serde_json::{Value, json};

use crate::log::Patch;
use crate::log::patch::parse_pointer;
use crate::text::clip;
use crate::{Code, Error, Result, json};

/// The one patch that makes every assignment to `current`. A value that exists is replaced, so
/// `/list/0=x` overwrites the first item; anything else is added.
pub fn assignments(texts: &[impl AsRef<str>], current: &Value) -> Result<Patch> {
    crate::limits::PATCH_OPERATIONS.check(texts.len())?;
    let mut value = current.clone();
    let mut operations = Vec::new();
    for text in texts {
        let (path, assigned) = split(text.as_ref())?;
        let exists = parse_pointer(path)?.resolve(&value).is_ok();
        let operation =
            json!({"op": if exists { "replace" } else { "add" }, "path": path, "value": assigned});
        // Later assignments see earlier ones. One that does not apply is reported when it is judged.
        let _ = Patch::from_value(json!([operation]))?.replay(&mut value);
        operations.push(operation);
    }
    Patch::from_value(operations.into())
}

/// The one patch that removes every path, in order.
pub fn removals(paths: &[impl AsRef<str>]) -> Result<Patch> {
    Patch::from_value(
        paths.iter().map(|path| json!({"op": "remove", "path": path.as_ref()})).collect(),
    )
}

fn split(text: &str) -> Result<(&str, Value)> {
    let shown = clip(text, 80);
    let Some((target, value)) = text.split_once('=') else {
        return Err(Error::new(Code::InvalidPatch, format!("`{shown}` is not an assignment"))
            .with_hint("write /merge=forbid for a string, or /variables/n:=3 for JSON"));
    };
    match target.strip_suffix(':') {
        Some(path) => {
            Ok((path, json::parse(value, Code::InvalidPatch).map_err(|error| error.at(shown))?))
        }
        None => Ok((target, value.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assignments_replace_what_exists_and_add_the_rest() {
        let texts = ["/list/0=a=b", "/list/-=c", "/list/1:=3", "/new=x:=y"];
        let patch = assignments(&texts, &json!({"list": ["old"]})).unwrap();
        let expected = json!([
            {"op": "replace", "path": "/list/0", "value": "a=b"},
            {"op": "add", "path": "/list/-", "value": "c"},
            {"op": "replace", "path": "/list/1", "value": 3},
            {"op": "add", "path": "/new", "value": "x:=y"},
        ]);
        assert_eq!(json!(patch), expected);
    }
}
