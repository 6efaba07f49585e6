//! Which release of Kueue is meant, since its defaults have changed over time.

use crate::base::text::quoted;
use crate::doc::Field;
use crate::doc::format::Text;

/// A release of Kueue: 18 stands for v0.18.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32);

impl Version {
    /// The last release whose only API is v1beta1.
    const LAST_V1BETA1: Self = Self(14);
    /// From this release on, `recoveryTimeout` falls back to `timeout`.
    pub const RECOVERY_BY_DEFAULT: Self = Self(16);
    /// From this release on, `waitForPodsReady` is on even where it is left out.
    pub const WAIT_BY_DEFAULT: Self = Self(19);
    pub const LATEST: Self = Self(19);

    /// The release that the `kueue` section names, or else the one that its files show, if they do.
    pub fn read(section: &Field, config: &Field) -> Option<Self> {
        let field = section.get("version");
        let Some(text) = field.opt(Text) else { return Self::of_files(section, config) };
        let minor = text.trim_start_matches(['v', 'V']).strip_prefix("0.").and_then(|rest| rest.split('.').next());
        let version = minor.and_then(|minor| minor.parse().ok()).map(Self);
        if version.is_none() {
            field.invalid(format!("{} is no release of Kueue; write one such as v0.18", quoted(&text)));
        }
        version
    }

    /// Files that are all of v1beta1 are taken to come from a release that has no other API.
    fn of_files(section: &Field, config: &Field) -> Option<Self> {
        let mut objects = section.get("queues").unlisted().objects(|kind| kind.is_some());
        objects.push(config.unlisted());
        let versions = objects.iter().filter_map(|object| object.node()?.peek_text("apiVersion"));
        let versions: Vec<&str> = versions.filter(|version| version.contains("kueue.x-k8s.io/v1beta")).collect();
        let is_old = !versions.is_empty() && versions.iter().all(|version| version.ends_with("v1beta1"));
        is_old.then_some(Self::LAST_V1BETA1)
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "v0.{}", self.0)
    }
}
