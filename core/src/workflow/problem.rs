//! What is wrong with a workflow's data, before it is known where in the file that is.

/// A problem at a JSON Pointer into a workflow's data.
#[derive(Debug)]
pub struct Problem {
    pub pointer: String,
    pub focus: Focus,
    pub message: String,
    pub hint: String,
}

/// Which part of an entry a problem points at.
#[derive(Debug)]
pub enum Focus {
    Key,
    Value,
    /// This text inside the value.
    Word(String),
}

#[derive(Debug, Default)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn add(
        &mut self,
        pointer: &str,
        focus: Focus,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.0.push(Problem {
            pointer: pointer.into(),
            focus,
            message: message.into(),
            hint: hint.into(),
        });
    }

    pub fn at_key(&mut self, pointer: &str, message: impl Into<String>, hint: impl Into<String>) {
        self.add(pointer, Focus::Key, message, hint);
    }

    pub fn at_value(&mut self, pointer: &str, message: impl Into<String>, hint: impl Into<String>) {
        self.add(pointer, Focus::Value, message, hint);
    }
}
