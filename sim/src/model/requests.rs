//! The requests that concern one run alone.

use super::run::{At, End, FollowUp, FollowUpState, Include, Pause, Run, Settings};
use crate::plan::Kind;
use crate::request::{Edit, Scope, Who};

/// The error is the code of a refusal.
pub type Verdict<T = ()> = Result<T, &'static str>;

pub fn ensure(holds: bool, code: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(code) }
}

pub fn deny_to_model(who: Who) -> Verdict {
    ensure(who != Who::Model, "not-permitted")
}

impl Run {
    pub(super) fn change_settings(
        &mut self,
        who: Who,
        edit: Edit,
        scope: Option<Scope>,
        expect: Option<u64>,
    ) -> Verdict {
        let has_inner_scope = self.scopes().len() > 1;
        let settings = self.find_scope(who, scope)?;
        ensure(expect.is_none_or(|expected| expected == settings.change), "stale-change-number")?;
        match edit {
            Edit::Malformed => return Err("invalid-patch"),
            Edit::Unruled => return Err("not-permitted"),
            Edit::Missing => return Err("patch-failed"),
            Edit::WrongType => return Err("invalid-settings"),
            Edit::Lock(false) if settings.locked && who != Who::Human => {
                return Err("not-permitted");
            }
            Edit::Lock(locked) => settings.locked = locked,
            Edit::Note => {}
        }
        settings.change += 1;
        self.steered |= who != Who::Model;
        self.steered_include |= who != Who::Model && has_inner_scope && scope != Some(Scope::Root);
        Ok(())
    }

    pub(super) fn queue_follow_up(&mut self, author: Who, blank: bool) -> Verdict {
        ensure(!blank, "limit-exceeded")?;
        self.follow_ups.push(FollowUp { author, state: FollowUpState::Queued });
        Ok(())
    }

    pub(super) fn remove_follow_up(&mut self, who: Who, order: u64) -> Verdict {
        let follow_up = self.follow_ups.get_mut(order as usize - 1).ok_or("not-found")?;
        ensure(who == Who::Human || who == follow_up.author, "not-permitted")?;
        ensure(follow_up.state != FollowUpState::Sent, "run-finished")?;
        if follow_up.state == FollowUpState::Queued {
            follow_up.state = FollowUpState::Removed;
        }
        Ok(())
    }

    pub(super) fn submit(&mut self, valid: bool, stale: bool) -> Verdict {
        ensure(!stale && self.current_kind() == Some(Kind::Agent), "not-found")?;
        ensure(valid, "invalid-output")?;
        self.finish(true);
        Ok(())
    }

    pub(super) fn answer(&mut self, who: Who, yes: bool, stale: bool) -> Verdict {
        ensure(!stale, "not-found")?;
        let node = self.current_node().ok_or("not-found")?;
        match self.plan.kind(node) {
            Kind::Include { .. } => {
                self.at = At::Leaving;
                self.crashes = 0;
            }
            Kind::Checkpoint => {
                deny_to_model(who)?;
                self.leave(node, !yes);
            }
            _ => return Err("not-found"),
        }
        Ok(())
    }

    pub(super) fn update(&self) -> Verdict {
        ensure(self.is_in_job() || self.current_kind() == Some(Kind::Agent), "not-found")
    }

    pub(super) fn request_pause(&mut self, who: Who) {
        self.begin_pause(match who {
            Who::Human => Pause::ByPerson,
            Who::Controller | Who::Agent => Pause::ByController,
            Who::Model | Who::Stranger => Pause::AnyoneMayLift,
        });
    }

    pub(super) fn resume(&mut self, who: Who, retry: Option<bool>) -> Verdict {
        if !self.model_may_resume() || retry.is_some() {
            deny_to_model(who)?;
        }
        self.pause = None;
        if self.ended.is_none()
            && let At::Uncertain(node) = self.at
        {
            match retry {
                Some(true) => self.at = At::Before { node, again: true },
                Some(false) => self.finish(true),
                None => {}
            }
        }
        Ok(())
    }

    /// The run that restarting this one makes.
    pub(super) fn restarted(&self, who: Who, keep_work: bool, requeue: bool) -> Verdict<Self> {
        let end = self.ended.ok_or("run-unfinished")?;
        let was_cancelled_by_another = matches!(end, End::Cancelled { by } if by != Who::Model);
        let would_repeat_job = matches!(self.at, At::Uncertain(_)) && !keep_work;
        if requeue || was_cancelled_by_another || would_repeat_job {
            deny_to_model(who)?;
        }
        ensure(!keep_work || end != End::Completed, "run-finished")?;

        let mut child = Self::new(self.plan.clone());
        child.settings.locked = self.settings.locked;
        child.steered = self.steered;
        child.steered_include = self.steered_include && keep_work;
        let was_paused = self.pause_at_end.is_some_and(|pause| pause != Pause::AnyoneMayLift);
        if who == Who::Model && (was_paused || (self.steered_include && !keep_work)) {
            child.begin_pause(Pause::ForEarlierDecision);
        }
        for follow_up in &self.follow_ups {
            if requeue && follow_up.state == FollowUpState::Cancelled {
                child.queue_follow_up(who, false)?;
            }
        }
        if keep_work {
            child.continue_from(self);
        }
        Ok(child)
    }

    /// With no scope named, a model means the innermost, and anyone else must say which.
    fn find_scope(&mut self, who: Who, scope: Option<Scope>) -> Verdict<&mut Settings> {
        match scope {
            Some(Scope::Root) => Ok(&mut self.settings),
            Some(Scope::Mount(node)) => match &mut self.include {
                Some(include) if include.node == node => {
                    include.settings.as_mut().ok_or("no-settings")
                }
                _ if self.entered.contains(&node) => Err("scope-closed"),
                _ => Err("not-found"),
            },
            None => match &mut self.include {
                Some(Include { settings: Some(inner), .. }) => {
                    ensure(who == Who::Model, "ambiguous-scope")?;
                    Ok(inner)
                }
                _ => Ok(&mut self.settings),
            },
        }
    }
}
