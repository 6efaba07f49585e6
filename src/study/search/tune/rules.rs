//! Which combinations of values may be advised at all, whatever their figures are.

use super::amount::Amount;
use super::cold::Floor;
use super::knobs::knob_at;
use super::param::Param;
use crate::api::Ceiling;
use crate::doc::{KeyInfo, PathStep, Warning};
use crate::input::{Built, Scenario};
use crate::study::search::axis::{Axis, home};
use crate::study::search::trials::Point;

/// Warnings with these codes say that settings do not do what they seem to.
const TRAPS: [&str; 2] = ["trap", "unschedulable"];

pub struct AdviceRules<'a> {
    params: &'a [Param],
    caps: Vec<Cap>,
    idle: Vec<Idle>,
    pub floors: Vec<Floor>,
    /// Each with the number of its param.
    ceilings: Vec<(usize, Ceiling)>,
    /// The traps of the current settings.
    traps: Vec<Warning>,
}

/// One key must not exceed another.
struct Cap {
    base: Setting,
    cap: Setting,
}

/// A param has no effect while a setting has a certain value.
struct Idle {
    param: usize,
    when: Setting,
    value: &'static str,
}

/// A key, and the param that changes it, if one does.
struct Setting {
    key: KeyInfo,
    param: Option<usize>,
}

impl<'a> AdviceRules<'a> {
    /// `built` has the current settings.
    pub fn new(scenario: &Scenario, params: &'a [Param], floors: Vec<Floor>, built: &Built) -> Self {
        let setting = |key: &KeyInfo| {
            let param = params.iter().position(|param| param.keys.iter().any(|tuned| tuned.path == key.path));
            Setting { key: key.clone(), param }
        };
        let sibling = |key: &KeyInfo, name: &str| {
            let path = [key.path.0.split_last()?.1, &[PathStep::Key(name.into())]].concat();
            scenario.keys().iter().find(|other| other.path.0 == path).map(setting)
        };
        let cap = |key: &KeyInfo| {
            let cap = Cap { base: setting(key), cap: sibling(key, knob_at(&key.path.to_string())?.at_most?)? };
            cap.base.param.or(cap.cap.param).map(|_| cap)
        };
        let idle = |(number, param): (usize, &Param)| {
            let ((name, value), [key]) = (param.knob?.idle_when?, &param.keys[..]) else { return None };
            Some(Idle { param: number, when: sibling(key, name)?, value })
        };
        // A value that several keys share has to do for each.
        let ceiling = |(number, param): (usize, &Param)| {
            let all = || built.simulation.controllers.iter().flat_map(|setup| setup.ceilings());
            let own = param.keys.iter().map(|key| all().find(|ceiling| ceiling.key == key.path));
            let highest = own.collect::<Option<Vec<_>>>()?.into_iter().max_by(|a, b| a.most.total_cmp(&b.most))?;
            Some((number, highest.clone()))
        };
        Self {
            params,
            ceilings: params.iter().enumerate().filter_map(ceiling).collect(),
            caps: scenario.keys().iter().filter_map(cap).collect(),
            idle: params.iter().enumerate().filter_map(idle).collect(),
            floors,
            traps: built.warnings.iter().filter(|warning| TRAPS.contains(&&*warning.code)).cloned().collect(),
        }
    }

    /// Why these values must not be advised, if the values alone tell.
    pub fn objection(&self, point: &[usize]) -> Option<String> {
        let excess =
            |(n, ceiling): &(usize, Ceiling)| format!("{} would be more than {}", self.params[*n].name, ceiling.need);
        let too_short = self.too_short(point).map(|floor| floor.objection(&self.params[floor.param]));
        too_short.or(self.too_large(point).next().map(excess)).or(self.contradiction(point))
    }

    /// The ceilings that these values are above.
    pub fn too_large(&self, point: &[usize]) -> impl Iterator<Item = &(usize, Ceiling)> {
        self.ceilings.iter().filter(|(n, ceiling)| self.params[*n].numbers(point[*n]).any(|value| value > ceiling.most))
    }

    /// The last step of a param's range that is not above its ceiling.
    pub fn highest(&self, n: usize) -> usize {
        let most = self.ceilings.iter().find(|entry| entry.0 == n).map_or(f64::INFINITY, |entry| entry.1.most);
        let is_allowed = |&step: &usize| self.params[n].numbers(step).all(|value| value <= most);
        (0..self.params[n].axis.size()).rfind(is_allowed).unwrap_or(0)
    }

    /// Among equals the value nearest to the current one wins. Where that one is too large, what is enough stands in.
    pub fn aim_below_ceilings(&self, axes: &mut [Axis]) {
        for (n, ceiling) in self.too_large(&home(axes)) {
            let is_enough = |&step: &usize| self.params[*n].numbers(step).all(|value| value >= ceiling.enough);
            axes[*n].toward = (0..axes[*n].size()).find(is_enough).unwrap_or(axes[*n].toward);
        }
    }

    /// The current settings, with what is enough in place of each value that is too large.
    pub fn nearest_allowed(&self, axes: &[Axis]) -> Point {
        let mut point = home(axes);
        self.too_large(&home(axes)).for_each(|&(n, _)| point[n] = axes[n].toward);
        point
    }

    /// The first floor that one of these timeouts is below.
    pub fn too_short(&self, point: &[usize]) -> Option<&Floor> {
        self.floors.iter().find(|floor| !floor.allows(&self.params[floor.param], point[floor.param]))
    }

    /// A trap that a candidate with these warnings has, and the current settings have not.
    pub fn new_trap(&self, warnings: &[Warning]) -> Option<String> {
        let traps: Vec<&Warning> = warnings.iter().filter(|warning| TRAPS.contains(&&*warning.code)).collect();
        let is_new = |trap: &&&Warning| self.traps.iter().all(|known| known.message != trap.message);
        // A message may quote the value, so a trap that was there before need not read the same.
        let now: Point = self.params.iter().map(|param| param.axis.home).collect();
        // A value that is too large is a trap that no candidate has.
        let known = self.traps.len().saturating_sub(self.too_large(&now).count());
        traps.iter().find(is_new).filter(|_| traps.len() > known).map(|trap| trap.message.clone())
    }

    /// The same settings, with those that can have no effect left as they are now.
    pub fn simplest(&self, point: &[usize]) -> Point {
        let mut simplest = point.to_vec();
        for idle in self.idle.iter().filter(|idle| self.text(&idle.when, point) == Some(idle.value)) {
            simplest[idle.param] = self.params[idle.param].axis.home;
        }
        if simplest != point && self.contradiction(&simplest).is_some() { point.to_vec() } else { simplest }
    }

    /// Two keys that are both left alone are the user's own affair, and `explain` warns of them.
    fn contradiction(&self, point: &[usize]) -> Option<String> {
        let is_changed = |setting: &Setting| setting.param.is_some_and(|n| point[n] != self.params[n].axis.home);
        let number = |setting: &Setting| Amount::number(&setting.key, self.text(setting, point)?).filter(|&n| n > 0.0);
        self.caps.iter().filter(|pair| is_changed(&pair.base) || is_changed(&pair.cap)).find_map(|Cap { base, cap }| {
            (number(base)? > number(cap)?).then(|| format!("{} would be above {}", base.key.path, cap.key.path))
        })
    }

    fn text<'s>(&'s self, setting: &'s Setting, point: &[usize]) -> Option<&'s str> {
        match setting.param.filter(|&n| point[n] != self.params[n].axis.home) {
            Some(n) => self.params[n].value(point[n]).text(),
            None => setting.key.value.as_deref().filter(|_| setting.key.in_effect),
        }
    }
}
