//! The rules of the steps `load`, `hpa` and `settle`.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use super::{Validator, is_name};
use crate::{
    base::units::Quantity,
    scenario::{Hpa, Load, Owner, Settle, Share, Spike, Workload},
};

/// The samples of so long a time are kept in memory.
const LONGEST_LAG: Duration = Duration::from_secs(600);

impl<'a> Validator<'a> {
    pub(super) fn load(&mut self, path: &[&str], load: &Load) {
        self.workload(path, &load.workload);
        self.cpu(path, load.cpu.as_ref());
        self.memory(path, load.memory.as_ref());
        self.container(path, &load.workload, load.container.as_deref());
        self.metric_names(path, &load.custom, &load.external);
        self.time(path, "over", load.over.unwrap_or_default());
        for (key, spike) in [("startup", &load.startup), ("shutdown", &load.shutdown)] {
            let Some(Spike { cpu, memory, .. }) = spike.as_deref() else { continue };
            self.cpu(&[path, &[key]].concat(), cpu.as_ref());
            self.memory(&[path, &[key]].concat(), memory.as_ref());
            if cpu.is_none() && memory.is_none() {
                self.refuse(path, key, "a spike needs `cpu` or `memory`; `cpu: 0` ends one");
            }
        }
        let (has_amounts, has_trace) = (!load.levels().is_empty(), load.trace.is_some());
        let has_resources = load.cpu.is_some() || load.memory.is_some() || has_trace;
        for (is_wrong, key, message) in [
            (
                *load == Load::new(&load.workload),
                "cpu",
                "a load needs an amount such as `cpu`, or a `trace`",
            ),
            (
                has_trace && (has_amounts || load.wave.is_some()),
                "trace",
                "a trace brings its own amounts and shape",
            ),
            (
                load.over.is_some() && !has_amounts && !has_trace,
                "over",
                "there is no amount to move to",
            ),
            (
                load.wave.is_some() && load.over.is_none(),
                "wave",
                "a wave needs `over`, for how long it goes on",
            ),
            (load.wave == Some(Duration::ZERO), "wave", "a period must be more than zero"),
            (
                load.container.is_some() && !has_resources,
                "container",
                "this goes with `cpu`, `memory` or `trace`",
            ),
            (
                load.lag.is_some_and(|lag| lag > LONGEST_LAG),
                "lag",
                "this is longer than the limit of 10 minutes",
            ),
            (
                load.missing.is_some_and(|share| share.0 > 100),
                "missing",
                "a share is from 0% to 100%",
            ),
        ] {
            if is_wrong {
                self.refuse(path, key, message);
            }
        }
    }

    fn container(&mut self, path: &[&str], workload: &str, container: Option<&str>) {
        if let Some(name) = container.filter(|_| self.scenario.workloads.contains_key(workload)) {
            self.one_of(path, "container", name, [Workload::CONTAINER]);
        }
    }

    fn metric_names(
        &mut self,
        path: &[&str],
        custom: &BTreeMap<String, Quantity>,
        external: &BTreeMap<String, Quantity>,
    ) {
        for (key, metrics) in [("custom", custom), ("external", external)] {
            for name in metrics.keys().filter(|name| !is_name(name)) {
                self.refuse(
                    &[path, &[key]].concat(),
                    name,
                    "a metric's name has only letters, digits and `-._:`",
                );
            }
        }
    }

    pub(super) fn settle(&mut self, path: &[&str], settle: &Settle) {
        self.workload(path, &settle.workload);
        self.time(path, "hold", settle.hold);
        if !self.may_have_hpas
            && let Some(Some(_)) = self.replicas.get(settle.workload.as_str())
        {
            let message = format!("`{}` has no HPA yet: put an `hpa` step first", settle.workload);
            self.refuse(path, "workload", message);
        }
    }

    pub(super) fn hpa(&mut self, path: &[&str], hpa: &'a Hpa) {
        let name = hpa.workload.as_str();
        self.workload(path, name);
        if !Owner::has_replicas(name) {
            self.refuse(
                path,
                "workload",
                "this step takes a deployment or statefulset: for others, apply an HPA",
            );
        }
        self.pod_count(path, "max", hpa.max);
        if hpa.min == 0 {
            self.refuse(path, "min", "an HPA keeps at least 1 replica");
        } else if hpa.min > hpa.max {
            self.refuse(path, "min", format!("`min`, {}, is above `max`, {}", hpa.min, hpa.max));
        }
        self.container(path, name, hpa.container.as_deref());
        self.metric_names(path, &hpa.custom, &hpa.external);
        self.targets(path, hpa);
        hpa.behavior.iter().for_each(|behavior| self.known_keys(path, "behavior", behavior));
        if self.scenario.workloads.contains_key(name)
            && self.replicas.insert(name, None) == Some(Some(0))
        {
            self.refuse(
                path,
                "workload",
                format!("`{name}` has 0 replicas here, which an HPA leaves alone"),
            );
        }
    }

    fn targets(&mut self, path: &[&str], hpa: &Hpa) {
        const NO_TARGET: &str = "an HPA needs a target above zero, such as `cpu: 50%`";
        let (name, own) = (&hpa.workload, self.scenario.workloads.get(&hpa.workload));
        for (key, share, request) in [
            ("cpu", &hpa.cpu, own.map(|it| &it.cpu)),
            ("memory", &hpa.memory, own.map(|it| &it.memory)),
        ] {
            let lacks_request =
                request.is_some_and(|it| it.as_ref().is_none_or(|it| it.nanos() == 0));
            let problem = match share {
                Some(Share::Utilization(percent)) if percent.0 == 0 => NO_TARGET.into(),
                Some(Share::AverageValue(amount)) if amount.nanos() == 0 => NO_TARGET.into(),
                Some(Share::Utilization(_)) if lacks_request => {
                    format!("the target is a share of a request: give `{name}` a `{key}`")
                }
                Some(Share::AverageValue(amount)) if amount.to_string().parse::<f64>().is_ok() => {
                    format!(
                        "`{amount}` could be a share or an amount: write it like `50%`, `500m` or `200Mi`"
                    )
                }
                Some(Share::AverageValue(amount)) => {
                    let check = if key == "memory" { Self::memory } else { Self::cpu };
                    check(self, path, Some(amount));
                    continue;
                }
                _ => continue,
            };
            self.refuse(path, key, problem);
        }
        for (key, metrics) in [("custom", &hpa.custom), ("external", &hpa.external)] {
            if metrics.values().any(|target| target.nanos() == 0) {
                self.refuse(path, key, NO_TARGET);
            }
        }
        match (hpa.cpu.is_some() || hpa.memory.is_some(), hpa.custom.len() + hpa.external.len()) {
            (false, 0) => self.refuse(path, "cpu", NO_TARGET),
            (false, _) if hpa.container.is_some() => {
                self.refuse(path, "container", "this goes with `cpu` or `memory`")
            }
            _ => {}
        }
    }

    /// The API server would drop a misspelt key of `behavior` without a word.
    fn known_keys(&mut self, parent: &[&str], key: &str, value: &Value) {
        let known: &[&str] = match key {
            "behavior" => &["scaleUp", "scaleDown"],
            "scaleUp" | "scaleDown" => {
                &["stabilizationWindowSeconds", "selectPolicy", "policies", "tolerance"]
            }
            _ if parent.last() == Some(&"policies") => &["type", "value", "periodSeconds"],
            _ => &[],
        };
        let path = [parent, &[key]].concat();
        match value {
            Value::Array(items) if key == "policies" => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.known_keys(&path, &index.to_string(), item));
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    match known.contains(&key.as_str()) {
                        true => self.known_keys(&path, key, field),
                        false => self.refuse(
                            &path,
                            key,
                            crate::base::unknown_name("key", key, known.iter().copied()),
                        ),
                    }
                }
            }
            _ if !known.is_empty() => {
                self.refuse(parent, key, format!("expected a mapping with {}", known.join(", ")))
            }
            _ => unmet_rule(key, value).into_iter().for_each(|rule| {
                self.refuse(parent, key, format!("`{key}` is {rule}, not {value}"))
            }),
        }
    }
}

/// What the API server would ask of a field of an HPA's `behavior`, if `value` falls short of it.
fn unmet_rule(key: &str, value: &Value) -> Option<String> {
    let from = |least: u64, most: u64| {
        let is_inside = value.as_u64().is_some_and(|it| (least..=most).contains(&it));
        (!is_inside).then(|| format!("a number from {least} to {most}"))
    };
    let among = |words: &[&str]| {
        let is_one = value.as_str().is_some_and(|it| words.contains(&it));
        (!is_one).then(|| format!("one of {}", words.join(", ")))
    };
    match key {
        _ if value.is_null() => None,
        "stabilizationWindowSeconds" => from(0, 3600),
        "periodSeconds" => from(1, 1800),
        "value" => from(1, i32::MAX as u64),
        "type" => among(&["Pods", "Percent"]),
        "selectPolicy" => among(&["Max", "Min", "Disabled"]),
        _ => None,
    }
}
