//! Only trials aimed at a loopback mock are run. The others are looked at, and never sent.

use std::{
    collections::HashSet,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread::{
        JoinHandle, {self},
    },
};

use super::*;

const KEY: &str = "made-up-key";

fn environment(words: &str) -> Environment {
    words.split_whitespace().filter_map(|word| word.split_once('=')).collect()
}

/// The trial of `name`, beside the `NAME=value` words of `others`.
fn trial(name: &str, others: &str) -> Trial {
    let env = environment(&format!("{name}={KEY} {others}"));
    trials(&env, &env).pop().unwrap()
}

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

fn reply(status: u16, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

/// Gives each reply in turn on one connection. The thread returns what it heard, in lower case.
fn mock(replies: &[String]) -> (String, JoinHandle<String>) {
    let ((listener, url), replies) = (listen(), replies.to_vec());
    let serve = move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let mut heard = String::new();
        for reply in replies {
            while stream.read_line(&mut heard).unwrap() > "\r\n".len() {}
            stream.get_mut().write_all(reply.as_bytes()).unwrap();
        }
        heard.to_lowercase()
    };
    (url, thread::spawn(serve))
}

fn was_called(listener: &TcpListener) -> bool {
    listener.set_nonblocking(true).unwrap();
    listener.accept().is_ok()
}

#[test]
fn each_key_is_sent_once_in_its_providers_header() {
    let table = [
        ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "v1/models", "x-api-key:"),
        ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "v1/models", "authorization: bearer"),
        ("OPENAI_API_KEY", "OPENAI_BASE_URL", "models", "authorization: bearer"),
        ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "v1beta/models", "x-goog-api-key:"),
        ("GH_TOKEN", "GITHUB_API_URL", "rate_limit", "authorization: bearer"),
        ("GITHUB_TOKEN", "GITHUB_API_URL", "rate_limit", "authorization: bearer"),
    ];
    for (name, base, path, header) in table {
        let (url, server) = mock(&[reply(200, "{}")]);
        assert_eq!(trial(name, &format!("{base}={url}/gate/")).run(), Answer::Accepted);
        let heard = server.join().unwrap();
        assert!(heard.starts_with(&format!("get /gate/{path} http")), "{heard}");
        assert!(heard.contains(&format!("\n{header} {KEY}\r")), "{heard}");
        assert_eq!(heard.matches(KEY).count(), 1);
        assert_eq!(heard.contains("anthropic-version: "), name.starts_with("ANTHROPIC"));
    }
}

#[test]
fn only_an_answer_that_blames_the_key_rejects_it() {
    let anthropic = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL");
    let openai = ("OPENAI_API_KEY", "OPENAI_BASE_URL");
    let gemini = ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL");
    let table = [
        (anthropic, 401, KEY, true),
        (anthropic, 401, "OAuth authentication is currently not supported.", false),
        (openai, 401, KEY, true),
        (openai, 401, "Missing scopes: api.model.read", false),
        (openai, 400, "API_KEY_INVALID", false),
        (gemini, 400, r#"{"reason": "API_KEY_INVALID"}"#, true),
        (gemini, 400, "FAILED_PRECONDITION", false),
    ];
    let others = [403, 404, 407, 429, 500, 529].map(|status| (anthropic, status, KEY, false));
    for ((name, base), status, body, is_rejected) in table.into_iter().chain(others) {
        let (url, _) = mock(&[reply(status, body)]);
        match trial(name, &format!("{base}={url}")).run() {
            Answer::Unproven(why) => assert!(!is_rejected && !why.contains(body), "{why}"),
            answer => assert!(is_rejected && answer == Answer::Rejected { status }, "{answer:?}"),
        }
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let (elsewhere, location) = listen();
    let (url, _) =
        mock(&[format!("HTTP/1.1 307 X\r\nlocation: {location}\r\ncontent-length: 0\r\n\r\n")]);
    let answer = trial("OPENAI_API_KEY", &format!("OPENAI_BASE_URL={url}")).run();
    assert!(matches!(answer, Answer::Unproven(why) if why.contains("redirect")));
    assert!(!was_called(&elsewhere));
}

#[test]
fn a_silent_or_garbled_server_proves_nothing() {
    let (_listener, silent) = listen();
    let (garbled, _) = mock(&[format!("{KEY}\r\n\r\n")]);
    for (url, patience, why) in [
        (silent, Duration::from_millis(100), "no answer came in time"),
        (garbled, PATIENCE, "the answer could not be read"),
    ] {
        let request = trial("OPENAI_API_KEY", &format!("OPENAI_BASE_URL={url}")).request.unwrap();
        assert_eq!(request.send(patience), Answer::Unproven(why.into()));
    }
}

#[test]
fn the_request_goes_through_the_proxy_whose_own_refusal_proves_nothing() {
    let (direct, base) = listen();
    let through = |replies: &[String]| {
        let (proxy, server) = mock(replies);
        let others = format!("OPENAI_BASE_URL={base} http_proxy={proxy}");
        (trial("OPENAI_API_KEY", &others).run(), server.join().unwrap().contains(KEY))
    };
    assert_eq!(through(&[reply(200, ""), reply(200, "")]), (Answer::Accepted, true));
    assert!(matches!(through(&[reply(401, "")]), (Answer::Unproven(_), false)));
    assert!(!was_called(&direct));
}

#[test]
fn the_environment_gives_the_url() {
    let table = [
        ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL=", "https://api.anthropic.com/v1/models"),
        ("ANTHROPIC_API_KEY", "CLAUDE_CODE_USE_VERTEX=0", "https://api.anthropic.com/v1/models"),
        ("OPENAI_API_KEY", "CLAUDE_CODE_USE_VERTEX=1", "https://api.openai.com/v1/models"),
        ("OPENAI_API_KEY", "OPENAI_BASE_URL=http://a/ OPENAI_API_BASE=http://a", "http://a/models"),
        ("OPENAI_API_KEY", "OPENAI_API_BASE=http://[::1]:81/v1", "http://[::1]:81/v1/models"),
        ("GEMINI_API_KEY", "", "https://generativelanguage.googleapis.com/v1beta/models"),
        ("GH_TOKEN", "GH_HOST=GitHub.com", "https://api.github.com/rate_limit"),
        ("GH_TOKEN", "GH_HOST=acme.ghe.com", "https://api.acme.ghe.com/rate_limit"),
    ];
    for (name, others, url) in table {
        assert_eq!(trial(name, others).request.unwrap().url, url);
    }
}

#[test]
fn the_environment_gives_the_proxy() {
    let table = [
        ("https://a.test", "HTTPS_PROXY=p:1 https_proxy=http://p:1/ ALL_PROXY=q", Some("p")),
        ("https://a.test", "all_proxy=http://u:pw@q:1 HTTP_PROXY=p", Some("q")),
        ("http://a.test", "HTTPS_PROXY=p", None),
        ("https://a.test", "HTTPS_PROXY=socks5://p no_proxy=*", None),
        ("https://x.a.test", "HTTPS_PROXY=p NO_PROXY=b.test,A.test", None),
        ("https://x.a.test", "HTTPS_PROXY=p NO_PROXY=*.a.test:443", None),
        ("https://a.test", "HTTPS_PROXY=p NO_PROXY=a.test:80,,", Some("p")),
        ("https://data.test", "HTTPS_PROXY=p NO_PROXY=a.test", Some("p")),
        ("https://192.0.2.9", "HTTPS_PROXY=p NO_PROXY=192.0.2.0/24", None),
        ("https://192.0.2.9", "HTTPS_PROXY=p NO_PROXY=192.0.2.0/29,2.9,192.0.2.8", Some("p")),
        ("https://[::1]:8", "HTTPS_PROXY=p NO_PROXY=::1", None),
    ];
    for (base, others, proxy) in table {
        let trial = trial("OPENAI_API_KEY", &format!("OPENAI_BASE_URL={base} {others}"));
        assert_eq!(trial.request.unwrap().proxy.as_ref().map(ureq::Proxy::host), proxy, "{others}");
    }
}

#[test]
fn nothing_is_sent_where_the_destination_is_in_doubt() {
    let bases = "a.test / ftp://a http:// http://:80 http://a:99999 http://u:p@a http://a?b \
                 http://a#b http://$HOST op://vault/url";
    let bases = bases.split(' ').map(|base| ("OPENAI_API_KEY", format!("OPENAI_BASE_URL={base}")));
    let table = [
        ("OPENAI_API_KEY", "OPENAI_BASE_URL=http://a OPENAI_API_BASE=http://b"),
        ("OPENAI_API_KEY", "OPENAI_API_TYPE=azure"),
        ("ANTHROPIC_API_KEY", "CLAUDE_CODE_USE_BEDROCK=1"),
        ("GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI=True"),
        ("GH_TOKEN", "GH_HOST=git.example.test"),
        ("GH_TOKEN", "GH_HOST=a.test/.ghe.com"),
        ("GH_TOKEN", "GH_HOST=github.com GITHUB_API_URL=http://a"),
        ("GH_TOKEN", "HTTPS_PROXY=p https_proxy=q"),
        ("GH_TOKEN", "HTTPS_PROXY=p NO_PROXY=github.com no_proxy=a.test"),
        ("GH_TOKEN", "HTTPS_PROXY=p:99999"),
        ("GH_TOKEN", "ALL_PROXY=socks5://p"),
        ("GH_TOKEN", "HTTP_PROXY=p"),
    ];
    for (name, others) in bases.chain(table.map(|(name, others)| (name, others.into()))) {
        let trial = trial(name, &others);
        assert!(trial.request.is_err(), "{others}");
        assert!(matches!(trial.run(), Answer::Unproven(_)));
    }
}

#[test]
fn a_value_that_is_no_key_is_not_sent() {
    for value in ["op://vault/item", "ENC[x]", "a\r\nb: c", "clé"] {
        let env: Environment = [("GH_TOKEN", value)].into_iter().collect();
        assert!(trials(&env, &env)[0].request.is_err(), "{value}");
    }
}

#[test]
fn only_a_declared_key_that_the_session_gets_is_tried() {
    let declared = environment("TOKEN=a OPENAI_API_KEY= GH_TOKEN=shared GEMINI_API_KEY=g");
    let mut env = declared.clone();
    env.overlay(&environment("GH_TOKEN=own GITHUB_TOKEN=inherited"));
    let tried: Vec<_> = trials(&declared, &env).iter().map(|t| (t.provider, t.name)).collect();
    assert_eq!(tried, [("Gemini", "GEMINI_API_KEY")]);
}

#[test]
fn trials_are_equal_when_their_requests_are() {
    let others = ["", "PWD=/elsewhere", "GH_TOKEN=other", "HTTPS_PROXY=p", "SSL_CERT_FILE=/ca"];
    assert_eq!(HashSet::from(others.map(|others| trial("GH_TOKEN", others))).len(), 4);
}
