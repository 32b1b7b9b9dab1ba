//! What is left of a secret where midrun shortened a text in the middle of it.

use super::Secrets;

/// A shorter part of a secret gives little away, and could be anything.
const SHORTEST: usize = 12;
/// What stands beside a cut, in `clip`, `clip_middle` and the marks for long outputs.
const AFTER_HEAD: [&str; 3] = ["…", " …", "\n[…"];
const BEFORE_TAIL: [&str; 3] = ["…", "… ", "…]\n"];

impl Secrets {
    /// Puts `mask` in place of each beginning of a secret before a cut, and each end of one after it.
    pub(super) fn mask_remains(&self, text: &str, mask: &str) -> String {
        let mut text = text.to_owned();
        for mark in AFTER_HEAD {
            let parts = text.split_inclusive(mark).map(|part| {
                let head = part.strip_suffix(mark).and_then(|head| self.without_beginning(head));
                head.map_or(part.into(), |head| [head, mask, mark].concat())
            });
            text = parts.collect();
        }
        for mark in BEFORE_TAIL {
            let mut parts = text.split(mark);
            let mut masked = parts.next().unwrap_or_default().to_owned();
            for part in parts {
                masked += mark;
                masked += &self.without_end(part).map_or(part.into(), |tail| [mask, tail].concat());
            }
            text = masked;
        }
        text
    }

    /// `head` without the longest beginning of a secret that it ends in.
    fn without_beginning<'t>(&self, head: &'t str) -> Option<&'t str> {
        let start = self.forms.iter().filter_map(|form| form.begun_in(head.as_bytes(), 0)).min()?;
        head.get(..start).filter(|_| head.len() - start >= SHORTEST)
    }

    /// `tail` without the longest end of a secret that it begins with.
    fn without_end<'t>(&self, tail: &'t str) -> Option<&'t str> {
        let opening = tail.as_bytes().get(..SHORTEST)?;
        let ends = self.forms.iter().flat_map(|form| {
            memchr::memmem::find_iter(&form.bytes, opening).map(|start| &form.bytes[start..])
        });
        let length = ends.filter(|end| tail.as_bytes().starts_with(end)).map(<[u8]>::len).max()?;
        tail.get(length..)
    }
}
