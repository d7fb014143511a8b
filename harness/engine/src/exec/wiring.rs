//! The free ports and the certificate of each plain process. They stay the same through restarts.

use std::{
    collections::BTreeMap,
    fs,
    net::{Ipv4Addr, TcpListener},
    path::Path,
};

use kubegale_model::{
    base::Redactor,
    scenario::{Process, Scenario},
};

use crate::{
    error::{Context, Result},
    os::{pki::Authority, private_dir::write_secret},
};

const CERT_DIR: &str = "$CERT_DIR";

#[derive(Default)]
pub(crate) struct Wiring {
    /// With their ports filled in.
    processes: BTreeMap<String, Process>,
    authorities: BTreeMap<String, Authority>,
}

impl Wiring {
    pub(crate) fn new(scenario: &Scenario) -> Result<Self> {
        // All are held to the end, so that they differ.
        let (mut wiring, mut held) = (Self::default(), Vec::new());
        for (name, process) in &scenario.processes {
            let mut ports = BTreeMap::new();
            process.with_ports(|port| *ports.entry(port.to_owned()).or_insert(0));
            for port in ports.values_mut() {
                let listener =
                    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).could_not("find a free port")?;
                *port = held.push_mut(listener).local_addr().could_not("find a free port")?.port();
            }
            wiring.processes.insert(name.clone(), process.with_ports(|port| ports[port]));
            if !process.services.is_empty()
                && process
                    .command
                    .iter()
                    .chain(process.env.values())
                    .any(|it| it.contains(CERT_DIR))
            {
                wiring.authorities.insert(name.clone(), Authority::new("kubegale-process-ca")?);
            }
        }
        Ok(wiring)
    }

    /// The process `name` as it is to be started. Its certificate goes below `folder`.
    pub(super) fn process(
        &self,
        name: &str,
        folder: &Path,
        redactor: &Redactor,
    ) -> Result<Process> {
        let mut process = self.processes[name].clone();
        let Some(authority) = self.authorities.get(name) else { return Ok(process) };
        let services = process.services.keys().filter_map(|it| it.split_once('/'));
        let hosts =
            Vec::from_iter(services.map(|(namespace, name)| format!("{name}.{namespace}.svc")));
        let hosts =
            Vec::from_iter(hosts.iter().map(String::as_str).chain(["localhost", "127.0.0.1"]));
        let (ours, folder) = (authority.issue(name, None, &hosts)?, folder.join("certificates"));
        redactor.learn(&ours.key);
        fs::create_dir(&folder).could_not(format!("create {}", folder.display()))?;
        for (file, contents) in [
            ("tls.crt", ours.certificate),
            ("tls.key", ours.key),
            ("ca.crt", authority.certificate()),
        ] {
            write_secret(&folder.join(file), &contents)?;
        }
        for text in process.command.iter_mut().chain(process.env.values_mut()) {
            *text = text.replace(CERT_DIR, &folder.to_string_lossy());
        }
        Ok(process)
    }

    /// The port on loopback of each Service.
    pub(super) fn ports(&self) -> BTreeMap<String, u16> {
        let services = self.processes.values().flat_map(|it| &it.services);
        services.filter_map(|(service, port)| Some((service.clone(), port.parse().ok()?))).collect()
    }

    /// The CA of each Service whose process has our certificate.
    pub(super) fn authorities(&self) -> BTreeMap<String, String> {
        let services = self.authorities.iter().flat_map(|(name, authority)| {
            self.processes[name].services.keys().map(|it| (it.clone(), authority.certificate()))
        });
        services.collect()
    }
}
