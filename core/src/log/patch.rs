//! RFC 6902 patches, read more strictly than the RFC asks.

use json_patch::jsonptr::{Pointer, PointerBuf};
use json_patch::{
    AddOperation, CopyOperation, MoveOperation, PatchOperation, RemoveOperation, ReplaceOperation,
    TestOperation,
};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::text::{clip, suggest};
use crate::{Code, Error, Result, json, limits};

const OPS: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];
const EXAMPLE: &str = r#"a patch looks like [{"op":"replace","path":"/merge","value":"forbid"}]"#;

/// A well-formed, non-empty JSON Patch within the limits.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Patch(Vec<PatchOperation>);

impl Patch {
    /// Reads a patch from JSON text.
    pub fn parse(text: &str) -> Result<Self> {
        Self::from_normalised(json::parse(text, Code::InvalidPatch)?)
    }

    /// Reads a patch from a JSON value.
    pub fn from_value(value: Value) -> Result<Self> {
        Self::from_normalised(json::normalise(value, Code::InvalidPatch)?)
    }

    fn from_normalised(value: Value) -> Result<Self> {
        let size = json::canonical_len(&value);
        let Value::Array(operations) = value else {
            return Err(invalid("a patch is an array of operations"));
        };
        if operations.is_empty() {
            return Err(invalid("the patch is empty"));
        }
        limits::PATCH_OPERATIONS.check(operations.len())?;
        limits::PATCH.check(size)?;
        let mut read = Vec::new();
        for (index, value) in operations.into_iter().enumerate() {
            let at = |error: Error| error.at(format_args!("operation {}", index + 1));
            read.push(read_operation(value).map_err(at)?);
        }
        Ok(Self(read))
    }

    /// The operations, in order.
    pub fn operations(&self) -> &[PatchOperation] {
        &self.0
    }

    /// Applies a recorded patch, with no rule or limit.
    pub fn replay(&self, value: &mut Value) -> Result<()> {
        for operation in &self.0 {
            apply(value, operation)?;
        }
        Ok(())
    }

    /// Every path that the patch writes at, or moves a value from.
    pub fn written_paths(&self) -> impl Iterator<Item = &Pointer> {
        self.0.iter().flat_map(changed_paths).flatten()
    }

    /// Where the patch first writes, or else where it first looks.
    pub fn first_written_path(&self) -> &str {
        let written = self.0.iter().find(|op| !matches!(op, PatchOperation::Test(_)));
        written.or(self.0.first()).map_or("", |op| op.path().as_str())
    }
}

/// Applies one operation. Everything that changes a settings value goes through here.
pub fn apply(value: &mut Value, operation: &PatchOperation) -> Result<()> {
    json_patch::patch_unsafe(value, std::slice::from_ref(operation))
        .map_err(|error| Error::corrupt(format!("its patch does not apply: {error}")))
}

/// The paths that an operation changes.
pub(crate) fn changed_paths(operation: &PatchOperation) -> [Option<&Pointer>; 2] {
    match operation {
        PatchOperation::Test(_) => [None, None],
        PatchOperation::Move(op) => [Some(&op.from), Some(&op.path)],
        other => [Some(other.path()), None],
    }
}

/// An operation as people read it: `replace /merge`.
pub fn describe(operation: &PatchOperation) -> String {
    let path = describe_path(operation.path());
    match operation {
        PatchOperation::Add(_) => format!("add {path}"),
        PatchOperation::Remove(_) => format!("remove {path}"),
        PatchOperation::Replace(_) => format!("replace {path}"),
        PatchOperation::Test(_) => format!("test {path}"),
        PatchOperation::Move(op) => format!("move {} to {path}", describe_path(&op.from)),
        PatchOperation::Copy(op) => format!("copy {} to {path}", describe_path(&op.from)),
    }
}

pub(crate) fn describe_path(pointer: &Pointer) -> String {
    if pointer.is_root() { "the whole value".into() } else { clip(pointer.as_str(), 120).into() }
}

pub(crate) fn parse_pointer(text: &str) -> Result<PointerBuf> {
    limits::POINTER.check(text.len())?;
    Pointer::parse(text).map(Pointer::to_buf).map_err(|_| {
        Error::new(Code::InvalidPatch, format!("`{}` is not a JSON Pointer", clip(text, 120)))
            .with_hint("a path starts with `/`; inside a key, write `~` as `~0` and `/` as `~1`")
    })
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(Code::InvalidPatch, message).with_hint(EXAMPLE)
}

fn read_operation(value: Value) -> Result<PatchOperation> {
    let Value::Object(mut members) = value else {
        return Err(invalid("an operation is an object"));
    };
    let mut take =
        |name| members.remove(name).ok_or_else(|| invalid(format!("`{name}` is missing")));
    let text = |name: &str, value| match value {
        Value::String(text) => Ok(text),
        _ => Err(invalid(format!("`{name}` must be a string"))),
    };
    let op = text("op", take("op")?)?;
    if !OPS.contains(&op.as_str()) {
        return Err(invalid(format!("unknown op `{}`", clip(&op, 40))).with_hint(suggest(&op, OPS)));
    }
    let path = parse_pointer(&text("path", take("path")?)?)?;
    let (from, value) = match op.as_str() {
        "remove" => (None, None),
        "move" | "copy" => (Some(parse_pointer(&text("from", take("from")?)?)?), None),
        _ => (None, Some(take("value")?)),
    };
    if let Some(name) = members.keys().next() {
        return Err(invalid(format!("`{op}` has no member `{}`", clip(name, 40))));
    }
    limits::DEPTH.check(value.as_ref().map_or(0, json::depth))?;
    Parts { from, op: op.into(), path, value }.try_into().map_err(invalid)
}

/// An operation's members. Reading through this is several times faster than the library's tagged
/// enum, which matters when verifying.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parts {
    from: Option<PointerBuf>,
    op: smol_str::SmolStr,
    path: PointerBuf,
    #[serde(default, deserialize_with = "crate::json::present")]
    value: Option<Value>,
}

impl TryFrom<Parts> for PatchOperation {
    type Error = &'static str;

    fn try_from(Parts { from, op, path, value }: Parts) -> Result<Self, Self::Error> {
        Ok(match (op.as_str(), from, value) {
            ("add", None, Some(value)) => Self::Add(AddOperation { path, value }),
            ("replace", None, Some(value)) => Self::Replace(ReplaceOperation { path, value }),
            ("test", None, Some(value)) => Self::Test(TestOperation { path, value }),
            ("remove", None, None) => Self::Remove(RemoveOperation { path }),
            ("move", Some(from), None) => Self::Move(MoveOperation { from, path }),
            ("copy", Some(from), None) => Self::Copy(CopyOperation { from, path }),
            _ => return Err("not a patch operation"),
        })
    }
}

impl<'de> Deserialize<'de> for Patch {
    /// Reads a recorded patch. Today's limits have no say over it.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let operations = Vec::<Parts>::deserialize(deserializer)?.into_iter().map(Parts::try_into);
        operations.collect::<Result<_, _>>().map(Self).map_err(serde::de::Error::custom)
    }
}
