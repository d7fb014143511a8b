//! Relays a watch event by event, over HTTP or WebSocket, and delays or expires it.

use std::{future::ready, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{SinkExt, Stream, StreamExt, TryStreamExt, stream, stream::BoxStream};
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    body::{Frame, Incoming},
    upgrade::{OnUpgrade, Upgraded},
};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        handshake::server::create_response,
        protocol::{CloseFrame, Role, frame::coding::CloseCode},
    },
};
use tower::BoxError;

use super::{
    Shared,
    relay::{Answer, Relay, made_up, status, whole},
    request::{Collection, Start},
    state::NextWatch,
};
use crate::client::Framing;

/// Past this many events that the target has not read, the API server sees a slow watcher.
const MAX_QUEUED_EVENTS: usize = 10_000;
/// A target can open its watches before it has its Lease. A late watch waits this long for that.
const ELECTION_TIMEOUT: Duration = Duration::from_secs(30);
/// A streamed list is a watch, up to the bookmark with this annotation.
const END_OF_LIST: &[u8] = b"k8s.io/initial-events-end";
/// In JSON, protobuf and CBOR, this prefix of an event has its type and no field of its object.
const TYPE_PREFIX_LENGTH: usize = 20;

type Events<T> = BoxStream<'static, Result<T, BoxError>>;

/// One whole watch event, in its wire encoding.
trait EncodedEvent: Send + 'static {
    fn as_bytes(&self) -> &[u8];

    /// False for a bookmark and for an error.
    fn is_object_change(&self) -> bool {
        let prefix = self.as_bytes().get(..TYPE_PREFIX_LENGTH).unwrap_or_default();
        ["ADDED", "MODIFIED", "DELETED"]
            .iter()
            .any(|name| memchr::memmem::find(prefix, name.as_bytes()).is_some())
    }
}

impl EncodedEvent for Bytes {
    fn as_bytes(&self) -> &[u8] {
        self
    }
}

impl EncodedEvent for Message {
    fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Binary(bytes) => bytes,
            _ => &[],
        }
    }
}

impl Relay {
    /// `upgrade` yields the target's connection if the API server switches to WebSocket.
    pub(super) async fn watch(
        &self,
        request: Request<Bytes>,
        upgrade: OnUpgrade,
        collection: Collection,
        start: Start,
    ) -> Answer {
        let next_watch = {
            let mut state = self.shared.state();
            if state.life.watches.insert(collection.resource.clone()) {
                state.stay_busy(Duration::ZERO);
            }
            state.next_watches.remove(&collection).filter(|_| start == Start::AtVersion)
        };
        match next_watch {
            Some(NextWatch::Expired) => return self.respond_expired(request, upgrade),
            Some(NextWatch::Late(lag)) => self.wait_for_late_start(lag).await,
            None => {}
        }
        let mut response = self.upstream.forward(request).await?;
        let is_listing = start == Start::WithList;
        let filter = EventFilter { shared: Arc::clone(&self.shared), collection, is_listing };
        match response.status() {
            StatusCode::OK => {
                let (head, body) = response.into_parts();
                let framing = Framing::from_content_type(head.headers.get(header::CONTENT_TYPE));
                let frames = filter.apply(split_events(body, framing)).map_ok(Frame::data);
                return Ok(Response::from_parts(head, self.wrap_body(StreamBody::new(frames))));
            }
            StatusCode::SWITCHING_PROTOCOLS => {
                let messages = read_messages(hyper::upgrade::on(&mut response).await?).await;
                tokio::spawn(send_messages(upgrade, filter.apply(messages).boxed()));
            }
            StatusCode::UNPROCESSABLE_ENTITY if is_listing => {
                self.shared.state().record_refused_stream(filter.collection);
            }
            _ => {}
        }
        Ok(response.map(|body| self.wrap_body(body)))
    }

    /// Holds back the watch that follows an old list, until `lag` after the target works again.
    async fn wait_for_late_start(&self, lag: Duration) {
        let deadline = Instant::now() + ELECTION_TIMEOUT;
        while !self.shared.state().is_back() && Instant::now() < deadline {
            sleep(Duration::from_millis(50)).await;
        }
        self.shared.state().stay_busy(lag);
        sleep(lag).await;
    }

    /// Accepts the watch and sends one error event with the code 410, as the watch cache does.
    fn respond_expired(&self, request: Request<Bytes>, upgrade: OnUpgrade) -> Answer {
        self.shared.state().stay_busy(Duration::ZERO);
        let event =
            json!({"type": "ERROR", "object": status(410, "Expired", "too old resource version")});
        if !request.headers().contains_key(header::UPGRADE) {
            return made_up(200, &event);
        }
        let handshake = create_response(&request.map(drop))?;
        tokio::spawn(send_messages(
            upgrade,
            stream::iter([Ok(Message::text(format!("{event}\n")))]).boxed(),
        ));
        Ok(handshake.map(|()| whole("")))
    }
}

/// Splits a response body at event boundaries. With an unknown `framing`, each chunk is one event.
fn split_events(body: Incoming, framing: Option<Framing>) -> Events<Bytes> {
    let (chunks, mut buffer) = (body.into_data_stream().err_into(), bytes::BytesMut::new());
    let Some(framing) = framing else { return chunks.boxed() };
    let take_events = move |chunk: Bytes| {
        buffer.extend_from_slice(&chunk);
        let events = std::iter::from_fn(|| {
            let length = framing.get_event_length(&buffer)?;
            Some(Ok(buffer.split_to(length).freeze()))
        });
        stream::iter(Vec::from_iter(events))
    };
    chunks.map_ok(take_events).try_flatten().boxed()
}

/// The data messages that the API server sends before its Close frame.
async fn read_messages(upstream: Upgraded) -> Events<Message> {
    WebSocketStream::from_raw_socket(TokioIo::new(upstream), Role::Client, None)
        .await
        .err_into()
        .try_take_while(|message| ready(Ok(!message.is_close())))
        .try_filter(|message| ready(message.is_text() || message.is_binary()))
        .boxed()
}

/// After an error in `events`, the target's connection ends with no Close frame.
async fn send_messages(target: OnUpgrade, mut events: Events<Message>) -> Result<(), BoxError> {
    let mut target =
        WebSocketStream::from_raw_socket(TokioIo::new(target.await?), Role::Server, None).await;
    loop {
        tokio::select! {
            event = events.next() => match event {
                Some(event) => target.send(event?).await?,
                None => break,
            },
            // Reading answers the target's pings and its Close frame.
            message = target.try_next() => if message?.is_none() {
                return Ok(());
            },
        }
    }
    Ok(target.close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() })).await?)
}

/// Applies `delayWatch` and `expireWatch` to one watch.
struct EventFilter {
    shared: Arc<Shared>,
    collection: Collection,
    /// Whether the initial events of a streamed list are still arriving.
    is_listing: bool,
}

enum EventAction {
    Delay(Duration),
    /// The watch is silent for this long, and then ends.
    Expire(Duration),
}

impl EventFilter {
    /// Reads `events` as they arrive, and yields each when it is due. No event is dropped or
    /// reordered while the watch lasts.
    fn apply<T: EncodedEvent>(
        mut self,
        mut events: Events<T>,
    ) -> impl Stream<Item = Result<T, BoxError>> + Send + use<T> {
        let (sender, mut queue) = mpsc::channel(MAX_QUEUED_EVENTS);
        tokio::spawn(async move {
            while let Some(event) =
                tokio::select! { event = events.next() => event, () = sender.closed() => None }
            {
                match event
                    .as_ref()
                    .map_or(EventAction::Delay(Duration::ZERO), |event| self.choose_action(event))
                {
                    EventAction::Delay(lag) => _ = sender.send((Instant::now() + lag, event)).await,
                    EventAction::Expire(silence) => {
                        drop(events);
                        sleep(silence).await;
                        self.shared
                            .state()
                            .next_watches
                            .insert(self.collection, NextWatch::Expired);
                        return;
                    }
                }
            }
        });
        stream::poll_fn(move |context| queue.poll_recv(context)).then(async |(due, event)| {
            // Even a deadline in the past would cost a tick of the timer.
            if due > Instant::now() {
                sleep_until(due).await;
            }
            event
        })
    }

    /// Only a change of an object triggers a disturbance. A list, a bookmark or an error does not.
    fn choose_action(&mut self, event: &impl EncodedEvent) -> EventAction {
        let (mut state, resource) = (self.shared.state(), &self.collection.resource);
        let is_change = event.is_object_change();
        if self.is_listing {
            state.count_listed(resource, event.as_bytes().len());
            self.is_listing =
                is_change || memchr::memmem::find(event.as_bytes(), END_OF_LIST).is_none();
            return EventAction::Delay(Duration::ZERO);
        }
        if !is_change {
            return EventAction::Delay(Duration::ZERO);
        }
        state.traffic().watched.insert(resource.to_string());
        let expiry =
            state.expiries.extract_if(|pattern, _| resource.is_selected_by(pattern)).next();
        if let Some((_, mut expiry)) = expiry {
            state.stay_busy(expiry.hit());
            return EventAction::Expire(expiry.time);
        }
        let delays = state.delays.iter_mut().filter(|delay| resource.is_selected_by(delay.0));
        EventAction::Delay(delays.map(|delay| delay.1.hit()).max().unwrap_or_default())
    }
}
