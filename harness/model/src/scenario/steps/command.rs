//! The step that runs a command to its end.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use crate::scenario::credentials;

super::settings::waiting_step! {
    /// Runs a command with a kubeconfig, and the cluster's kubectl on its PATH.
    /// It passes if the command exits with status 0.
    Command {
        /// The program and its arguments. No shell reads them, but `$KUBECONFIG` becomes the path.
        #[schemars(with = "Vec<Value>")]
        pub command: Vec<String>,
        /// Variables to add to its environment.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        #[schemars(with = "BTreeMap<String, Value>")]
        pub env: BTreeMap<String, String>,
        /// The ServiceAccount to act as, written `NAMESPACE/NAME`. By default it is an
        /// administrator, but on an existing cluster it writes only in the run's namespaces.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub service_account: Option<String>,
    }
}

impl Command {
    /// Runs `program`, which is a path or is looked up on PATH.
    pub fn new(program: impl Into<String>) -> Self {
        Self { command: vec![program.into()], ..Self::default() }
    }

    /// Adds an argument.
    pub fn arg(mut self, argument: impl Into<String>) -> Self {
        self.command.push(argument.into());
        self
    }

    /// Adds a variable to its environment.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Has it act as the ServiceAccount `NAMESPACE/NAME`.
    pub fn service_account(self, account: impl Into<String>) -> Self {
        Self { service_account: Some(account.into()), ..self }
    }

    /// The first words of the command, without credentials.
    pub(super) fn label(&self) -> String {
        const LONGEST: usize = 80;
        let mut words = self.command.clone();
        credentials::hide_arguments(&mut words);
        let line = Vec::from_iter(words.iter().flat_map(|it| it.split_whitespace())).join(" ");
        let Some((limit, _)) = line.char_indices().nth(LONGEST) else {
            return format!("run {line}");
        };
        // The redactor would not recognise a secret that is cut in two.
        format!("run {}…", &line[..line[..limit].rfind(' ').unwrap_or(limit)])
    }
}
