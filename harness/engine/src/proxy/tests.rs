//! Each disturbance, made by a real proxy in front of a scripted API server.

use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures::{FutureExt, SinkExt, StreamExt};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::{body::Incoming, upgrade::Upgraded};
use hyper_util::rt::TokioIo;
use kubegale_model::scenario::Disturb;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinHandle,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, client::IntoClientRequest, protocol::Role},
};
use tower::BoxError;

use super::*;
use crate::{
    client::{
        Api,
        scripted::{BodySender, InteractiveServer, create_identity},
    },
    os::{pki::Authority, tls},
};

const LAG: Duration = Duration::from_millis(200);
const PODS: &str = "/api/v1/namespaces/a/pods";
const STREAMED_LIST: &str = "watch=true&sendInitialEvents=true";
const RESUMED_WATCH: &str = "watch=true&resourceVersion=7";

type Socket = WebSocketStream<TokioIo<Upgraded>>;

struct Fixture {
    server: InteractiveServer,
    proxy: Proxy,
    identity: Identity,
    /// It speaks HTTP/2, as client-go does.
    client: Api,
    hit_count: Arc<AtomicUsize>,
}

fn format_event(event_type: &str, name: &str) -> String {
    format!("{{\"type\":\"{event_type}\",\"object\":{{\"metadata\":{{\"name\":\"{name}\"}}}}}}\n")
}

fn format_object(version: u32) -> String {
    json!({"metadata": {"resourceVersion": version.to_string()}, "items": []}).to_string()
}

fn new_disturb() -> Disturb {
    Disturb::new("operator").lag(LAG)
}

fn new_restart_on_old() -> Disturb {
    new_disturb().restart_on_old("pods").before("DELETE pods/web")
}

async fn read_chunk(body: &mut Incoming) -> Bytes {
    body.frame().await.unwrap().unwrap().into_data().unwrap()
}

async fn read_to_end(body: Incoming) -> String {
    String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap()
}

impl Fixture {
    async fn start() -> Self {
        Self::start_with_streaming_disabled(false).await
    }

    async fn start_with_streaming_disabled(has_streaming_disabled: bool) -> Self {
        let (server, authority) = (InteractiveServer::start().await, Authority::new("ca").unwrap());
        let credential = authority.issue("api", None, &["127.0.0.1"]).unwrap();
        let Ok(Disturbance::RestartOnOld(_, mark)) = new_restart_on_old().disturbance() else {
            panic!("expected restartOnOld")
        };
        let setting = Setting {
            acceptor: tls::api_acceptor(&credential, &authority.certificate()).unwrap(),
            admin: server.identity.clone(),
            certificate: None,
            marks: vec![mark],
            keeps_writes: true,
            has_streaming_disabled,
        };
        let proxy = Proxy::start(setting, &Health::default()).unwrap();
        let url = format!("https://127.0.0.1:{}", proxy.port);
        let identity = create_identity(&url, Some(&authority.certificate()));
        let client = identity.connect_multiplexed().unwrap();
        Self { server, proxy, identity, client, hit_count: Arc::default() }
    }

    fn arm_disturbance(&self, disturb: Disturb) -> bool {
        let hit_count = Arc::clone(&self.hit_count);
        let on_hit = Box::new(move || _ = hit_count.fetch_add(1, Ordering::SeqCst));
        let (occurrence, lag) = (disturb.occurrence.unwrap_or(1), disturb.lag_or_default());
        self.proxy.set_up(disturb.disturbance().unwrap(), occurrence, lag, on_hit)
    }

    fn count_hits(&self) -> usize {
        self.hit_count.load(Ordering::SeqCst)
    }

    fn send_request(
        &self,
        method: &str,
        path: &str,
    ) -> JoinHandle<Result<Response<Incoming>, BoxError>> {
        let request = Request::builder().method(method).uri(path).body(Bytes::new()).unwrap();
        let client = self.client.clone();
        tokio::spawn(async move { client.forward(request).await })
    }

    /// The server responds with `status` and an object at `version`. Returns the URI that the server
    /// received, and the status that the client received.
    async fn exchange_request(
        &mut self,
        method: &str,
        path: &str,
        status: u16,
        version: u32,
    ) -> (String, u16) {
        let response = self.send_request(method, path);
        let exchange = self.server.receive_request().await;
        let uri = exchange.request.uri().to_string();
        exchange.respond(status, &format_object(version));
        let response = response.await.unwrap().unwrap();
        let status = response.status().as_u16();
        read_to_end(response.into_body()).await;
        (uri, status)
    }

    async fn open_watch(
        &mut self,
        path: &str,
        query: &str,
        content_type: &str,
    ) -> (BodySender, Incoming) {
        let response = self.send_request("GET", &format!("{path}?{query}"));
        let sender = self.server.receive_request().await.open_body(200, content_type);
        (sender, response.await.unwrap().unwrap().into_body())
    }

    async fn watch_pods(&mut self, query: &str) -> (BodySender, Incoming) {
        self.open_watch(PODS, query, "application/json").await
    }

    fn request_upgrade(&self, path: &str) -> JoinHandle<TokioIo<Upgraded>> {
        let mut request = "ws://127.0.0.1/".into_client_request().unwrap().map(|()| Bytes::new());
        *request.uri_mut() = path.parse().unwrap();
        let client = self.identity.connect().unwrap();
        tokio::spawn(async move {
            let response = client.forward(request).await.unwrap();
            TokioIo::new(hyper::upgrade::on(response).await.unwrap())
        })
    }

    /// Returns the server's end and the client's.
    async fn open_websocket_watch(&mut self) -> (Socket, Socket) {
        let client = self.request_upgrade(&format!("{PODS}?{RESUMED_WATCH}"));
        let server = self.server.receive_request().await.accept_upgrade().await;
        (
            Socket::from_raw_socket(server, Role::Server, None).await,
            Socket::from_raw_socket(client.await.unwrap(), Role::Client, None).await,
        )
    }

    /// Makes the write that marks the revision 5, arms `restartOnOld`, and restarts the target.
    async fn restart_on_old_view(&mut self) {
        assert!(!self.arm_disturbance(new_restart_on_old()), "the write has not been made");
        let response = self.send_request("DELETE", &format!("{PODS}/web"));
        self.server.receive_request().await.respond(200, &format_object(5));
        self.server.receive_request().await.respond(200, &format_object(6));
        response.await.unwrap().unwrap();
        assert!(self.arm_disturbance(new_restart_on_old()));
        assert_eq!(self.list_pods(200).await, "resourceVersion=0", "the target is still alive");
        self.proxy.note_death();
        self.proxy.note_restart();
        self.proxy.take_traffic();
    }

    /// Lists at version 0, and returns the query that the server received.
    async fn list_pods(&mut self, status: u16) -> String {
        let (uri, _) =
            self.exchange_request("GET", &format!("{PODS}?resourceVersion=0"), status, 9).await;
        uri.split_once('?').unwrap().1.to_owned()
    }

    async fn refuse_streamed_list(&mut self) {
        let (_, status) =
            self.exchange_request("GET", &format!("{PODS}?{STREAMED_LIST}"), 422, 0).await;
        assert_eq!(status, 422);
    }
}

#[tokio::test]
async fn refuse_responds_500_once_and_does_not_forward_the_write() {
    let mut fixture = Fixture::start().await;
    let path = "/apis/example.com/v1/namespaces/a/previews/b";
    fixture.arm_disturbance(Disturb::new("operator").refuse("PUT previews.example.com"));
    let other_group = path.replace("example.com", "example.org");
    assert_eq!(fixture.exchange_request("PUT", &other_group, 200, 1).await.1, 200);
    assert_eq!(fixture.count_hits(), 0);
    assert_eq!(fixture.send_request("PUT", path).await.unwrap().unwrap().status(), 500);
    assert!(!fixture.server.has_request());
    assert_eq!(fixture.exchange_request("PUT", path, 200, 2).await.1, 200);
    assert_eq!(fixture.count_hits(), 1);
}

#[tokio::test]
async fn lose_answer_responds_504_to_the_chosen_write_that_changes_an_object() {
    let (mut fixture, path) = (Fixture::start().await, format!("{PODS}/web"));
    fixture.arm_disturbance(Disturb::new("operator").lose_answer("PATCH pods/web").occurrence(2));
    // A change, a write that changes nothing, a conflict, the second change, and a third.
    for (status, version, expected) in [
        (200, 1, (200, 0)),
        (200, 1, (200, 0)),
        (409, 2, (409, 0)),
        (200, 2, (504, 1)),
        (200, 3, (200, 1)),
    ] {
        let (_, received) = fixture.exchange_request("PATCH", &path, status, version).await;
        assert_eq!((received, fixture.count_hits()), expected);
    }
}

#[tokio::test]
async fn crash_after_forwards_the_write_and_withholds_every_response() {
    let mut fixture = Fixture::start().await;
    fixture.arm_disturbance(Disturb::new("operator").crash_after("POST pods"));
    let write = fixture.send_request("POST", PODS);
    let exchange = fixture.server.receive_request().await;
    assert!(fixture.proxy.crash_is_due().now_or_never().is_none());
    exchange.respond(201, &format_object(1));
    fixture.proxy.crash_is_due().await;
    let read = fixture.send_request("GET", PODS);
    tokio::time::sleep(LAG).await;
    assert!(!write.is_finished() && !read.is_finished() && !fixture.server.has_request());

    fixture.proxy.note_death();
    assert_eq!(fixture.exchange_request("POST", PODS, 201, 2).await.1, 201);
    assert!(fixture.proxy.unrest(Instant::now()).unwrap().contains("not become ready"));
    assert_eq!(fixture.count_hits(), 1);
}

#[tokio::test]
async fn delay_watch_delivers_whole_events_late_and_in_order() {
    let mut fixture = Fixture::start().await;
    fixture.arm_disturbance(new_disturb().delay_watch("pods"));
    let (sender, mut body) = fixture.watch_pods(RESUMED_WATCH).await;
    let events = [("ADDED", "a"), ("BOOKMARK", ""), ("DELETED", "a")]
        .map(|(event_type, name)| format_event(event_type, name))
        .concat();
    let start = Instant::now();
    events.as_bytes().chunks(7).for_each(|chunk| sender.send_chunk(chunk));
    drop(sender);
    let first = read_chunk(&mut body).await;
    assert!(start.elapsed() >= LAG);
    assert_eq!([&first, read_to_end(body).await.as_bytes()].concat(), events.as_bytes());
    assert_eq!(fixture.count_hits(), 1);
}

#[tokio::test]
async fn delay_watch_delays_protobuf_events() {
    let mut fixture = Fixture::start().await;
    fixture.arm_disturbance(new_disturb().delay_watch("pods"));
    let content_type = "application/vnd.kubernetes.protobuf;stream=watch";
    let (sender, mut body) = fixture.open_watch(PODS, RESUMED_WATCH, content_type).await;
    for (event, hit_count) in [
        (b"\0\0\0\x14\x0a\x08BOOKMARK\x12\x08\x0a\x06k8s\0\x0a\0", 0),
        (b"\0\0\0\x14\x0a\x08MODIFIED\x12\x08\x0a\x06k8s\0\x0a\0", 1),
    ] {
        let start = Instant::now();
        event.chunks(3).for_each(|chunk| sender.send_chunk(chunk));
        assert_eq!(read_chunk(&mut body).await, event[..]);
        assert!(start.elapsed() >= LAG * hit_count);
        assert_eq!(fixture.count_hits(), hit_count as usize);
    }
}

#[tokio::test]
async fn expire_watch_drops_the_watch_and_responds_410_to_its_resumption() {
    let mut fixture = Fixture::start().await;
    fixture.arm_disturbance(new_disturb().expire_watch("pods"));
    let (sender, body) = fixture.watch_pods(RESUMED_WATCH).await;
    let start = Instant::now();
    sender.send_chunk(format_event("ADDED", "a"));
    assert_eq!(read_to_end(body).await, "");
    assert!(start.elapsed() >= LAG);

    // The server still receives the watch of another group's resource with the same plural.
    _ = fixture
        .open_watch("/apis/example.com/v1/namespaces/a/pods", RESUMED_WATCH, "application/json")
        .await;
    let resumed = fixture.send_request("GET", &format!("{PODS}?{RESUMED_WATCH}")).await;
    assert!(read_to_end(resumed.unwrap().unwrap().into_body()).await.contains(r#""code":410"#));
    let (sender, mut body) = fixture.watch_pods(RESUMED_WATCH).await;
    sender.send_chunk(format_event("ADDED", "b"));
    assert_eq!(read_chunk(&mut body).await, format_event("ADDED", "b"));
    assert_eq!(fixture.count_hits(), 1);
}

#[tokio::test]
async fn only_a_change_of_an_object_triggers_a_watch_disturbance() {
    for disturb in [new_disturb().expire_watch("pods"), new_disturb().delay_watch("pods")] {
        let mut fixture = Fixture::start().await;
        fixture.arm_disturbance(disturb);
        fixture.refuse_streamed_list().await;
        let (sender, mut body) = fixture.watch_pods(STREAMED_LIST).await;
        for (event_type, name) in [
            ("ADDED", "initial"),
            ("BOOKMARK", "k8s.io/initial-events-end"),
            ("BOOKMARK", "ADDED"),
            ("ERROR", "MODIFIED"),
        ] {
            sender.send_chunk(format_event(event_type, name));
            assert_eq!(read_chunk(&mut body).await, format_event(event_type, name));
        }
        assert_eq!(fixture.count_hits(), 0);
        assert!(fixture.proxy.take_traffic().unwrap().watched.is_empty());
        sender.send_chunk(format_event("MODIFIED", "initial"));
        body.frame().await;
        assert_eq!(fixture.count_hits(), 1);
        assert_eq!(fixture.proxy.take_traffic().unwrap().watched, ["pods".to_owned()].into());
    }
}

#[tokio::test]
async fn restart_on_old_serves_one_old_list_and_delays_its_watch() {
    let mut fixture = Fixture::start().await;
    fixture.restart_on_old_view().await;
    let (fresh, _) = fixture.exchange_request("GET", PODS, 200, 9).await;
    assert_eq!((&*fresh, fixture.count_hits()), (PODS, 0));
    // A refused list does not use up the view.
    for (status, hit_count) in [(429, 0), (200, 1)] {
        assert_eq!(fixture.list_pods(status).await, "resourceVersion=5&resourceVersionMatch=Exact");
        assert_eq!(fixture.count_hits(), hit_count);
    }
    let start = Instant::now();
    _ = fixture.watch_pods(RESUMED_WATCH).await;
    assert!(start.elapsed() >= LAG);
    assert_eq!(fixture.list_pods(200).await, "resourceVersion=0");
}

#[tokio::test]
async fn restart_on_old_hits_a_fallback_list_only_if_the_release_does_not_stream() {
    for has_streaming_disabled in [true, false] {
        let mut fixture = Fixture::start_with_streaming_disabled(has_streaming_disabled).await;
        fixture.restart_on_old_view().await;
        fixture.refuse_streamed_list().await;
        let is_old = fixture.list_pods(200).await.contains("Exact");
        let is_planned = !fixture.proxy.take_traffic().unwrap().listed_at_any_version.is_empty();
        assert_eq!([is_old, is_planned, fixture.count_hits() == 1], [!has_streaming_disabled; 3]);
    }
}

#[tokio::test]
async fn a_websocket_watch_carries_events_and_can_be_delayed() {
    let mut fixture = Fixture::start().await;
    let (mut server, mut client) = fixture.open_websocket_watch().await;
    let event = Message::text(format_event("ADDED", "a"));
    server.send(event.clone()).await.unwrap();
    assert_eq!(client.next().await.unwrap().unwrap(), event);
    client.send(Message::Ping("ping".into())).await.unwrap();
    assert_eq!(client.next().await.unwrap().unwrap(), Message::Pong("ping".into()));

    fixture.arm_disturbance(new_disturb().delay_watch("pods"));
    let start = Instant::now();
    server.send(event.clone()).await.unwrap();
    server.close(None).await.unwrap();
    assert_eq!(client.next().await.unwrap().unwrap(), event);
    assert!(start.elapsed() >= LAG);
    assert!(client.next().await.unwrap().unwrap().is_close());
    assert_eq!(fixture.count_hits(), 1);
}

#[tokio::test]
async fn a_websocket_watch_can_expire() {
    let mut fixture = Fixture::start().await;
    fixture.arm_disturbance(new_disturb().expire_watch("pods"));
    let (mut server, mut client) = fixture.open_websocket_watch().await;
    let start = Instant::now();
    server.send(Message::text(format_event("ADDED", "a"))).await.unwrap();
    assert!(client.next().await.unwrap().unwrap().is_close());
    assert!(start.elapsed() >= LAG);

    let resumed = fixture.request_upgrade(&format!("{PODS}?{RESUMED_WATCH}")).await.unwrap();
    let event = Socket::from_raw_socket(resumed, Role::Client, None).await.next().await;
    assert!(event.unwrap().unwrap().to_text().unwrap().contains(r#""code":410"#));
    assert_eq!(fixture.count_hits(), 1);
}

#[tokio::test]
async fn closing_a_websocket_watch_closes_it_upstream() {
    let mut fixture = Fixture::start().await;
    let (mut server, mut client) = fixture.open_websocket_watch().await;
    client.close(None).await.unwrap();
    assert!(client.next().await.unwrap().unwrap().is_close());
    assert!(server.next().await.is_none_or(|message| message.is_err()));
}

#[tokio::test]
async fn exec_and_port_forward_carry_raw_bytes_both_ways() {
    let mut fixture = Fixture::start().await;
    fixture.arm_disturbance(new_disturb().expire_watch("pods"));
    for subresource in ["exec", "portforward"] {
        let client = fixture.request_upgrade(&format!("{PODS}/web/{subresource}"));
        let mut server = fixture.server.receive_request().await.accept_upgrade().await;
        let mut client = client.await.unwrap();
        client.write_u8(1).await.unwrap();
        server.write_u8(2).await.unwrap();
        assert_eq!((server.read_u8().await.unwrap(), client.read_u8().await.unwrap()), (1, 2));
    }
    assert_eq!(fixture.count_hits(), 0);
}

#[tokio::test]
async fn in_an_outage_connections_close_and_new_ones_are_refused() {
    let mut fixture = Fixture::start().await;
    let (sender, mut body) = fixture.watch_pods(RESUMED_WATCH).await;
    fixture.proxy.set_listening(false).await;
    let refusal = TcpStream::connect((Ipv4Addr::LOCALHOST, fixture.proxy.port)).await.unwrap_err();
    assert_eq!(refusal.kind(), std::io::ErrorKind::ConnectionRefused);

    // A watch lasts for as long as the API server drains it.
    sender.send_chunk(format_event("ADDED", "a"));
    assert_eq!(read_chunk(&mut body).await, format_event("ADDED", "a"));
    sender.cut_connection();
    let error = format!("{:?}", body.frame().await.unwrap().unwrap_err());
    assert!(!error.contains("Reset("), "expected a closed connection, not a stream reset: {error}");

    fixture.proxy.set_listening(true).await;
    fixture.client = fixture.identity.connect_multiplexed().unwrap();
    assert_eq!(fixture.exchange_request("GET", PODS, 200, 1).await.1, 200);
}

#[tokio::test]
async fn a_request_over_the_limit_is_refused_with_413() {
    let fixture = Fixture::start().await;
    let body = Bytes::from(vec![b' '; crate::client::body::MAX_MESSAGE_BYTES + 1]);
    let response = fixture.client.forward(Request::post(PODS).body(body).unwrap()).await.unwrap();
    assert_eq!(response.status(), 413);
}
