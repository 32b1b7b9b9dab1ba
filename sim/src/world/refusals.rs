//! The codes with which each request may be refused. Any other error fails the simulation.

use midrun_core::{Code, Error};

use crate::request::{Request, Who};
use crate::rig::Ask;

pub fn check_refusal(ask: Ask, error: &Error) {
    let is_expected = match error.code() {
        // A person may do anything but change a setting that has no rule.
        Code::NotPermitted => {
            ask.who != Who::Human || matches!(ask.request, Request::Change { .. })
        }
        Code::RequestConflict => {
            ask.key.is_some() || matches!(ask.request, Request::Restart { .. })
        }
        code => own_codes(ask.request).contains(&code),
    };
    assert!(is_expected, "{ask:?} failed with {}: {error}", error.code());
}

fn own_codes(request: Request) -> &'static [Code] {
    match request {
        Request::Change { .. } => &[
            Code::AmbiguousScope,
            Code::InvalidPatch,
            Code::InvalidSettings,
            Code::NoSettings,
            Code::NotFound,
            Code::PatchFailed,
            Code::RunFinished,
            Code::ScopeClosed,
            Code::StaleChangeNumber,
        ],
        Request::Queue { .. } => &[Code::LimitExceeded, Code::RunFinished],
        Request::Submit { valid: false, .. } => {
            &[Code::InvalidOutput, Code::NotFound, Code::RunFinished]
        }
        Request::Submit { .. }
        | Request::Answer { .. }
        | Request::Update
        | Request::Remove { .. } => &[Code::NotFound, Code::RunFinished],
        Request::Pause | Request::Cancel => &[Code::RunFinished],
        // The run that an earlier restart made is not found if it has been pruned. Settings that were
        // erased from another run cannot be stored again.
        Request::Restart { .. } => &[
            Code::HoldsSecret,
            Code::NotFound,
            Code::RunFinished,
            Code::RunUnfinished,
            Code::SessionBusy,
        ],
        Request::Start { .. } => &[Code::InvalidInput, Code::SessionBusy],
        Request::Move | Request::Adopt => &[Code::SessionBusy],
        Request::Prune | Request::Redact => &[Code::RunUnfinished],
        Request::Resume { .. } | Request::ChangeFolder => &[],
    }
}
