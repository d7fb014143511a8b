//! A control plane with its simulators.

use crate::{
    backend::{Changes, ControlPlane, Driver},
    client::{Api, Connection},
    error::Result,
    observe::{Followed, Gauge},
    options::Options,
    sim::{Needs, Simulators},
};

pub(crate) struct Environment {
    // Fields drop in this order: the simulators must not see the API server go.
    pub(crate) simulators: Simulators,
    pub(crate) gauge: Gauge,
    pub(crate) options: Options,
    pub(crate) control_plane: ControlPlane,
}

impl Environment {
    /// Starts or enters the control plane, and puts nothing in it.
    pub(crate) async fn boot(
        driver: &dyn Driver,
        request: crate::backend::Request<'_>,
    ) -> Result<Self> {
        let (control_plane, gauge) = (driver.start(request).await?, Gauge::default());
        for &(name, pid) in &control_plane.pids {
            gauge.follow(name, Followed::Process(pid));
        }
        Ok(Self {
            simulators: Simulators::new(&control_plane),
            gauge,
            options: request.options.clone(),
            control_plane,
        })
    }

    /// Returns once pods can be scheduled.
    pub(crate) async fn start_simulators(
        &mut self,
        needs: &Needs<'_>,
        changes: Changes<'_>,
    ) -> Result<()> {
        let health = self.control_plane.health.clone();
        health
            .guard(self.simulators.start(&mut self.control_plane, needs, changes, &self.options))
            .await
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.control_plane.connection
    }

    pub(crate) fn api(&self) -> &Api {
        &self.connection().api
    }

    /// Removes what the run made in a cluster that is not ours.
    pub(crate) async fn leave(&mut self) -> Result<()> {
        if self.connection().tenancy.is_owner() {
            return Ok(());
        }
        self.options.stage("removing what the run made");

        self.control_plane.sweep(&self.options).await
    }
}
