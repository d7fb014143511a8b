use super::{scripted::serve, *};

fn answers(codes: &[u16]) -> Vec<(u16, String)> {
    codes.iter().map(|&code| (code, String::new())).collect()
}

#[tokio::test]
async fn each_429_is_counted_though_a_step_waits_for_room() {
    let (api, call) = (serve(answers(&[429, 429, 429, 200])).await, Call::get("/x"));
    assert_eq!(api.send(&call).await.unwrap_err().code(), Some(429));
    api.clone().patient().send(&call).await.unwrap();
    let counts = Vec::from_iter(api.counter.read().into_iter().map(|it| (it.code, it.count)));
    assert_eq!(counts, [(200, 1), (429, 3)]);
}

#[tokio::test]
async fn a_guest_comes_back_no_sooner_than_it_is_told_to() {
    let api = Api { is_guest: true, ..serve(answers(&[429, 200])).await }.patient();
    let began = std::time::Instant::now();
    api.send(&Call::get("/x")).await.unwrap();
    assert!(began.elapsed() >= Duration::from_secs(1));
}

mod hardship {
    use super::*;

    #[tokio::test]
    #[ignore = "it waits 65 s for the deadline; ci/hardship runs it"]
    async fn a_call_that_is_never_answered_ends_at_the_deadline() {
        let api = serve(Vec::new()).await.patient();
        let answer = tokio::time::timeout(DEADLINE * 2, api.send(&Call::get("/x"))).await;
        assert_eq!(answer.unwrap().unwrap_err().to_string(), "no answer in 65 s");
    }

    #[tokio::test]
    #[ignore = "it waits 65 s for the deadline; ci/hardship runs it"]
    async fn a_watch_that_never_opens_breaks_at_the_deadline() {
        let list = r#"{"metadata": {"resourceVersion": "1"}, "items": []}"#;
        let (api, mut breaks) = (serve(vec![(200, list.to_owned())]).await, Vec::new());
        let watch = api.watch::<objects::Dynamic>("/x", |_, change| {
            if let Change::Broke(error) = change {
                breaks.push(error.to_string());
            }
        });
        let _ = tokio::time::timeout(DEADLINE * 3 / 2, watch).await;
        assert_eq!(breaks, ["no answer in 65 s"]);
    }
}

mod endless_body {
    use tokio::{io::AsyncWriteExt, net::TcpListener};

    use super::*;

    /// Responds to each request with `status` and a body that never ends.
    async fn serve_endless_body(status: u16) -> Api {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((mut socket, _)) = listener.accept().await {
                socket.readable().await.unwrap();
                socket.write_all(format!("HTTP/1.1 {status} X\r\n\r\n").as_bytes()).await.unwrap();
                while socket.write_all(&[b'x'; 1 << 16]).await.is_ok() {}
            }
        });
        let mut config = kube::Config::new(address.parse().unwrap());
        config.root_cert = Some(Vec::new());
        Identity::new(config).connect().unwrap()
    }

    #[tokio::test]
    async fn metrics_profiles_and_watch_events_fail_at_the_limit() {
        let api = serve_endless_body(200).await;
        let watch = api.open(&Call::get("/watch")).await.unwrap();
        let Err(watch_error) =
            stream::read::<objects::Dynamic>(watch, Duration::MAX, |_, _| ()).await;
        for error in [
            watch_error,
            api.page("/metrics").await.unwrap_err(),
            api.send(&Call::page("/debug/pprof/heap")).await.unwrap_err(),
        ] {
            assert_eq!(error.to_string(), "the body is larger than the limit of 64 MiB");
        }
    }

    #[tokio::test]
    async fn a_probe_is_decided_by_the_status() {
        serve_endless_body(200).await.send_probe("/healthz").await.unwrap();
        let error = serve_endless_body(500).await.send_probe("/healthz").await.unwrap_err();
        assert_eq!(error.code(), Some(500));
    }
}
