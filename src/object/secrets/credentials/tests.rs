use serde_json::json;

use super::names::is_credential_name;
use super::*;

/// The text with each credential between `«` and `»`.
fn marked(text: &str) -> String {
    let mut marked = text.to_owned();
    for range in find_in_text(text).into_iter().rev() {
        marked.insert(range.end, '»');
        marked.insert(range.start, '«');
    }
    marked
}

#[test]
fn names_that_hold_a_credential() {
    let names = "password adminPassword PGPASSWORD DB_PASS MYSQL_PWD API_TOKEN token2 authToken \
        --client-secret JWT_SECRET secret AWS_SECRET_ACCESS_KEY apiKey X-API-Key api.key APIKey \
        SECRET_KEY_BASE DB_PASSWORD_REPLICA passwordHash password.txt requirepass Authorization \
        spring.datasource.password example.com/api-token credentials HTTP_Passwd";
    for name in names.split(' ') {
        assert!(is_credential_name(name), "{name}");
    }
}

#[test]
fn names_that_refer_to_a_credential_or_have_nothing_to_do_with_one() {
    let names = "secretName existingSecret auth.existingSecret imagePullSecret tlsSecret secrets \
        passwordKey passwordSecret PASSWORD_FILE TOKEN_TTL token_url tokenizer max_tokens key \
        automountServiceAccountToken topologyKey publicKey checksum/secret bypass proxy_pass PWD \
        nginx.ingress.kubernetes.io/auth-secret --enable-token passthrough value";
    for name in names.split(' ').chain([""]) {
        assert!(!is_credential_name(name), "{name}");
    }
}

#[test]
fn a_switch_a_path_or_a_reference_is_no_credential() {
    for value in [
        "",
        "true",
        "$(TOKEN)",
        "${TOKEN}",
        "$TOKEN",
        "/var/run/token",
    ] {
        assert!(!is_credential("token", value), "{value}");
    }
    for value in ["x", "123456", "/K7MDENG/bPxRfiCY", "$2a$10$abc"] {
        assert!(is_credential("token", value), "{value}");
    }
}

#[test]
fn only_the_credential_in_a_text_is_found() {
    for expected in [
        "postgres://shop:«s3cret»@db:5432/shop?ssl=on",
        "redis://:«p@s/s»@cache/0 and amqp://a:«b»@queue",
        "https://«0123456789abcdef01234»@errors.example.com/1",
        "https://example.com/hook?id=1&access_token=«abc»&x=y",
        "https://hooks.slack.com/services/«T0/B0/xyz»",
        "shop:«s3cret»@tcp(db:3306)/shop",
        "Server=db;Password=«s3cret»;User=shop",
        "host=db password=«s3cret» user=shop",
        "--db-password=«s3cret»",
        "run --token «abc» --verbose --api-key='«a b»' -Ddb.password=«x»",
        r#"["--password", "«x»", "--user", "y"]"#,
        "user = shop\r\npassword = «two words»\r\nport = 1",
        "db:\n  user: shop\n  password: «two words»\n  # token: \"«a\\\"b»\"\n",
        "password: |\n  «one\n  two»\nuser: shop",
        "env:\n- name: API_TOKEN\n  value: «abc»\n- name: ZONE\n  value: north",
        r#"{"user":"shop","password":"«é»","pin":1,"token":«12»}"#,
        r#"{\"password\":\"«x»\",\"user\":\"shop\"}"#,
        r#"[{"name":"API_TOKEN","value":"«x»"},{"name":"A","value":"y"}]"#,
        "{user: shop, password: «x», port: 1}",
        "export DB_PASSWORD=\"«x y»\"",
        "name = \"\"\npassword = \"«x»\"\nname=\"\" token=\"«y»\" name= secret=«z»",
        r#"{"name":"","password":"«x»"}"#,
        "password: |+\n  «one\n\n  two»\n\ntoken: >2- # why\n  «three»\nuser: shop",
        "args:\n- --password\n- «x»\n- \"--token\"\n- '«y»'\n- --secret\n- --verbose",
        "password:\n  «one\n  two»\ntoken:\r\n  \"«x»\"\r\nsecret:\nplain",
        "- value: «x»\n  name: DB_PASSWORD\n- value: north\n  name: ZONE",
        "- name: ZONE\n  value: north\n- name: API_TOKEN\n  value: «x»",
        r#"[{"value":"«a://b:c@d»","name":"API_TOKEN"},{"value":"y"},{"name":"TOKEN"}]"#,
        "<name>db.password</name><value>«x»</value>",
        r#"{"auths":{"r":{"auth":"«YW5uOnB3MQ==»"}},"auth":"none"}"#,
        "machine example.com login ann password «x»\nthe login and password are wrong",
        "port 6379\nrequirepass «s3cret»\n",
        "<user>shop</user><password>«x»</password>",
        "CREATE USER shop WITH PASSWORD '«x»';",
        "curl -H 'Authorization: Bearer «abc»' example.com",
        "clone with «ghp_0123456789abcdefghij» now",
        "-----BEGIN RSA PRIVATE KEY-----\n«MIIEvQIBADANBg\nkqhkiG9w0BAQEF»\n-----END RSA PRIVATE KEY-----\n",
        "https://shop@example.com:8080/a@b oci://registry:5000/web@sha256:abc",
        "postgres://shop:$(PASSWORD)@db --password-file=/etc/x --token --verbose",
        "cannot read the token: permission denied; secret \"db\" not found",
        "Token has expired\npassword:\n  secretName: db\nsecret: {name: db}",
        "password = read(\"db\")\necho ${PASSWORD:-none}",
        "if token == other; then PASSWORD= run; fi",
    ] {
        assert_eq!(marked(&expected.replace(['«', '»'], "")), expected);
    }
}

#[test]
fn any_text_can_be_searched() {
    let pieces = "password|name|value|auth|login |- |--token|://|PRIVATE KEY-----|-----END|@tcp(|:|=| |\n|\r|\"|'|\\|é|@|/|<|>|,|{|\u{a0}";
    let mut pieces: Vec<_> = pieces.split('|').collect();
    pieces.push("|");
    let mut state = 1_usize;
    for _ in 0..20_000 {
        let mut next = |_| {
            state = (state * 48_271) % 0x7fff_ffff;
            pieces[state % pieces.len()]
        };
        let text: String = (0..10).map(&mut next).collect();
        assert_eq!(marked(&text).replace(['«', '»'], ""), text);
    }
}

/// If each name cost a pass over the rest, this would take minutes.
#[test]
fn a_long_line_of_names_without_a_credential_is_read_once() {
    for piece in [
        "a|token=$(x)|",
        "token=f()",
        "token=/run/x|",
        "{token:[",
        "--token=${a}",
        "value:$(x)|name:token|",
        "a://hooks.slack.com/services/${",
    ] {
        let text = piece.repeat((1 << 16) / piece.len());
        assert!(find_in_text(&text).is_empty(), "{piece}");
    }
}

#[test]
fn a_value_is_named_by_its_field_its_neighbour_or_its_flag() {
    let object = json!({
        "args": ["--token", "a", "--zone", "north", "--password", "--verbose"],
        "env": [{"name": "API_TOKEN", "value": "b"}, {"name": "ZONE", "value": "north"}],
        "data": [{"secretKey": "phrase", "remoteRef": {"key": "db"}}],
        "password": {"value": 1234, "secretKeyRef": {"name": "db", "key": "phrase"}},
        "passwords": ["c"],
    });
    let mut found = Vec::new();
    replace_scalars(&object, "", &mut |name, text| {
        found.extend(is_credential(name, text).then(|| text.to_owned()));
        None
    });
    assert_eq!(found, ["a", "b", "1234", "c"]);
}
