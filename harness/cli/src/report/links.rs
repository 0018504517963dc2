//! The addresses of bugs.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use gpugate_rules::{Bug, Tracker};

/// The configuration's `bug_links`, with the keys in upper case.
pub struct Links(BTreeMap<String, String>);

impl Links {
    pub fn new(templates: &BTreeMap<String, String>) -> Result<Self> {
        for (key, template) in templates {
            let is_web = ["https://", "http://"].iter().any(|scheme| template.starts_with(scheme));
            ensure!(
                is_web && template.contains("{id}"),
                ".config/gpugate.toml: bug_links.{key} is {template:?}: give an http or https \
                 address, with {{id}} where the bug's number goes"
            );
        }
        Ok(Self(templates.iter().map(|(key, text)| (key.to_uppercase(), text.clone())).collect()))
    }

    pub fn of(&self, bug: &Bug) -> Option<String> {
        let fill = |key: &str, id: &u64| Some(self.0.get(key)?.replace("{id}", &id.to_string()));
        match bug.tracker() {
            Tracker::Nvbug(id) => fill("NVBUG", id),
            Tracker::Keyed(key, id) => fill(key, id),
            Tracker::GitHub(repository, id) => {
                Some(format!("https://github.com/{repository}/issues/{id}"))
            }
            Tracker::Url(address) => Some(address.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_without_a_scheme_is_not_linked_as_a_relative_path() {
        let links = Links::new(&BTreeMap::new()).unwrap();
        for page in ["crbug.com/1236130", "github.com/fixture/repo/issues/12"] {
            assert_eq!(links.of(&page.parse().unwrap()), Some(format!("https://{page}")));
        }
    }
}
