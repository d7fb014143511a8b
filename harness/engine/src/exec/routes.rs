//! Takes the API server's calls to Services to the processes behind them.
//!
//! The API server asks our socket for each such connection, as it would ask Konnectivity, and speaks
//! TLS through it. No object is changed, so nothing that an operator rewrites can undo a route.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::{Arc, Mutex, PoisonError},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpStream, UnixListener, UnixStream},
};
use tracing::Dispatch;

use super::{
    containers::Replicas,
    probes::{items, text},
};
use crate::{
    backend::ControlPlane,
    client::{Change, objects::Dynamic},
    error::{Context, Result},
    os::{
        sandbox::{Duplex, Network},
        socket_path::SocketPath,
        worker::Worker,
    },
};

const MAX_REQUEST_HEAD_BYTES: u64 = 16 << 10;

struct Routes {
    /// By cluster IP.
    services: Mutex<HashMap<String, Arc<Dynamic>>>,
    /// The port of each Service that a plain process serves.
    ports: BTreeMap<String, u16>,
    replicas: Replicas,
}

/// Returns once the socket is there.
pub(super) fn start(
    control_plane: &ControlPlane,
    ports: BTreeMap<String, u16>,
    replicas: Replicas,
) -> Result<Worker> {
    let (path, identity) = (&control_plane.egress_socket, control_plane.observer.clone());
    let listener = SocketPath::new(path)
        .and_then(|short| std::os::unix::net::UnixListener::bind(short.as_path()))
        .could_not(format!("listen on {}", path.display()))?;
    Worker::spawn("router", &control_plane.health, Dispatch::none(), move || async move {
        let listener = listener
            .set_nonblocking(true)
            .and_then(|()| UnixListener::from_std(listener))
            .could_not("listen")?;
        let (routes, api) =
            (Arc::new(Routes { services: Mutex::default(), ports, replicas }), identity.connect()?);
        let serve = async {
            loop {
                let (client, _) = listener.accept().await.could_not("accept a connection")?;
                tokio::spawn(Arc::clone(&routes).carry(client));
            }
        };
        tokio::select! {
            failure = serve => failure,
            never = api.watch("/api/v1/services", |_, change| routes.follow(change)) => never,
        }
    })
}

impl Routes {
    fn follow(&self, change: Change<Dynamic>) {
        let mut services = self.services.lock().unwrap_or_else(PoisonError::into_inner);
        let by_address =
            |it: Dynamic| (text(&it.value["spec"]["clusterIP"]).to_owned(), Arc::new(it));
        match change {
            Change::Listed(all) => *services = all.into_iter().map(by_address).collect(),
            Change::Applied(service) => services.extend([by_address(service)]),
            Change::Deleted(gone) => services.retain(|_, it| it.metadata.uid != gone.uid),
            Change::Broke(_) | Change::Watching => {}
        }
    }

    async fn carry(self: Arc<Self>, client: UnixStream) -> io::Result<()> {
        let (mut client, mut head) = (BufReader::new(client), String::new());
        let mut request = (&mut client).take(MAX_REQUEST_HEAD_BYTES);
        while !head.ends_with("\r\n\r\n") && request.read_line(&mut head).await? > 0 {}
        match self.dial(head.split(' ').nth(1).unwrap_or_default()).await {
            Ok(mut server) => {
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                copy_bidirectional(&mut client, &mut server).await.map(drop)
            }
            // The API server quotes this line in its own error.
            Err(cause) => {
                client
                    .write_all(
                        format!("HTTP/1.1 502 {cause}\r\ncontent-length: 0\r\n\r\n").as_bytes(),
                    )
                    .await
            }
        }
    }

    async fn dial(&self, address: &str) -> Result<Box<dyn Duplex>, String> {
        let (host, port) = address.rsplit_once(':').unwrap_or_default();
        let service =
            self.services.lock().unwrap_or_else(PoisonError::into_inner).get(host).cloned();
        // An ExternalName, such as that of our metrics API, is dialled as the API server would.
        let Some(service) = service else {
            let stream =
                TcpStream::connect(address).await.and_then(|it| it.set_nodelay(true).map(|()| it));
            return stream.map(|it| Box::new(it) as _).map_err(|it| it.to_string());
        };
        let name = format!("{}/{}", service.metadata.namespace, service.metadata.name);
        let own = items(&service.value["spec"]["ports"])
            .find(|it| it["port"].as_u64() == port.parse().ok());
        let target =
            &own.ok_or_else(|| format!("the Service {name} has no port {port}"))?["targetPort"];
        let (network, port) = match self.ports.get(&name) {
            Some(port) => (Network::Machine, *port),
            None => self
                .replicas
                .endpoint(&service, target)
                .map_err(|it| format!("the Service {name} {it}"))?,
        };
        network.dial(port).await.map_err(|it| {
            format!("the process behind the Service {name} does not listen on port {port}: {it}")
        })
    }
}
