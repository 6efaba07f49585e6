//! `place` for CubeRequests, among nodes that are given as they report themselves.

use super::config::Config;
use super::host::{Host, Request};
use super::pick::Picker;
use super::{Chooser, generation};
use crate::api::Choices;
use crate::base::random::Key;
use crate::doc::format::Text;
use crate::doc::{Error, Node, Reader, kind_of};
use crate::model::NodeId;
use crate::policy::ties::TieRule;

pub fn place(objects: &[Node], behavior: Option<&str>, seed: u64) -> Option<Result<Choices, Error>> {
    let first = objects.iter().find(|object| kind_of(object) == Some("CubeRequest"))?;
    let (reader, all) = (Reader::default(), first.list(objects.iter().cloned()));
    let field = reader.read(&all);
    let nodes = field.objects(|kind| kind == Some("CubeNode"));
    if nodes.is_empty() {
        return Some(Err(Error::new("there are no nodes; a CubeRequest needs a CubeNodeList with items")));
    }
    let configs =
        all.list(objects.iter().filter(|object| matches!(kind_of(object), Some("CubeMaster") | None)).cloned());
    let config = reader.read(&configs).configuration("CubeMaster");
    let config = Config::read(&config, behavior.unwrap_or_else(|| generation::of_config(&config)), nodes.len());
    let mut hosts: Vec<Host> = nodes.iter().map(Host::read).collect();
    hosts.iter_mut().for_each(|host| host.background = config.background_score(host));
    let mut pods = Vec::new();
    for (index, request) in (0..).zip(field.objects(|kind| kind == Some("CubeRequest"))) {
        let failed = request.get("failed_nodes").texts();
        let banned: Vec<NodeId> =
            (0..).zip(&hosts).filter(|(_, host)| failed.contains(&host.name)).map(|pair| pair.0).collect();
        let mut chooser = Chooser::new(TieRule::Random, hosts.len(), Key::of_replication(seed, index));
        let working =
            config.select(&hosts, &Request::read(&request), &banned, &mut Picker::default(), &mut chooser, true);
        pods.push((request.get("name").or(Text, format!("request-{index}")), working));
    }
    let nodes = hosts.into_iter().map(|host| host.name).collect();
    Some(reader.result().map(|warnings| Choices { nodes, pods, warnings }))
}
