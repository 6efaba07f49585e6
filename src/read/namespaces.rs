//! The namespaces in which a pod affinity looks for pods.

use super::{name_of, selector};
use crate::doc::Field;
use crate::model::{Labels, Operator};

/// The label that the API server gives every namespace.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The labels of each Namespace object.
#[derive(Default)]
pub struct Namespaces(Vec<Labels>);

fn with_name(mut labels: Labels, name: &str) -> Labels {
    labels.insert(NAME_LABEL.into(), name.into());
    labels
}

impl Namespaces {
    pub fn read(objects: &[Field]) -> Self {
        let labels = |object: &Field| with_name(object.at("metadata.labels").text_map(), &name_of(object));
        Self(objects.iter().filter(|object| object.kind() == "Namespace").map(labels).collect())
    }

    /// Those that a term lists or selects. Empty stands for the pod's own, and none for all.
    pub fn of_term(&self, term: &Field) -> Option<Vec<String>> {
        let (written, mut names) = (term.get("namespaceSelector"), term.get("namespaces").texts());
        if !written.exists() {
            return Some(names);
        }
        let wanted = Some(selector(&written)).filter(|wanted| !wanted.0.is_empty())?;
        let by_name = wanted.0.iter().all(|requirement| requirement.key == NAME_LABEL);
        let named: Vec<Labels> = match wanted.0.iter().find(|one| by_name && one.operator == Operator::In) {
            Some(requirement) => requirement.values.iter().map(|name| with_name(Labels::new(), name)).collect(),
            None if self.0.is_empty() => {
                let why = "needs the output of `kubectl get namespaces -o yaml` under cluster.objects; without it, \
                    it is taken to select every namespace";
                written.unsimulated("namespaceSelector", why);
                return None;
            }
            None => Vec::new(),
        };
        let selected = self.0.iter().chain(&named).filter(|labels| wanted.matches(labels));
        names.extend(selected.map(|labels| labels[NAME_LABEL].clone()));
        // No namespace has an empty name.
        Some(if names.is_empty() { vec![String::new()] } else { names })
    }
}
