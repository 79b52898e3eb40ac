//! Which names of fields, variables and flags announce a credential.

/// A name that ends in one of these, even as in `PGPASSWORD`.
const ENDINGS: &str = "password passwords passwd passphrase requirepass masterauth token secret \
    apikey apikeys accesskey secretkey privatekey licensekey";
/// A name whose last word is one of these.
const LAST_WORDS: &str = "pass pwd pw credential credentials creds authorization";
/// A `key` is a credential after one of these. Most other keys are those of maps.
const KINDS_OF_KEY: &str = "access account admin api app application auth client crypto \
    encrypt encryption fernet hmac jwt licence license master private routing secret session \
    shared signing subscription";
/// A `secret` after one of these is the name of a Secret.
const KINDS_OF_SECRET_OBJECT: &str = "ca cert certificate certs config credentials env existing \
    external from k8s keystore kube kubernetes password pull ssl tls";
/// A `pass` after one of these forwards a request.
const KINDS_OF_PROXY: &str = "fastcgi grpc memcached proxy scgi uwsgi";
/// A name that begins with one of these is a switch, a reference or a digest.
const OTHER_BEGINNINGS: &str = "allow automount checksum create disable enable existing use";
/// These words may follow a credential's name, and only say how it is written.
const FORMS: &str = "b64 base base64 data hash hex json pem plain string text txt value";
/// In a variable such as `TOKEN_FILE`, these say something about a credential that is elsewhere.
const ATTRIBUTES: &str = "age algorithm annotation audience auth cache claim cmd command count \
    dir directory duration enabled encoding encryption endpoint env expiration expires expiry \
    field file filename format header host id interval issuer key length lifespan lifetime limit \
    location max method min mode name namespace path period policy port prefix provider ref \
    refresh regex required reset rotation scope seconds secret size source store timeout ttl type \
    uri url user username validity var version";
/// Values that turn something on or off.
const SWITCHES: &str = "true false yes no on off none null nil enabled disabled required optional \
    auto 0 1 ~ {} [] { [";
/// How references, templates and relative paths begin, and what was hidden already.
const REFERENCES: &str = "${ $( $__ {{ %( ./ file:/ ***";

/// Whether the `value` that is given under this `name` is a credential as a whole.
pub fn is_credential(name: &str, value: &str) -> bool {
    is_credential_name(name) && is_literal(value)
}

/// Whether a field, a variable or a flag of this name holds a credential, and does not merely refer
/// to one or configure it.
pub fn is_credential_name(name: &str) -> bool {
    if !may_name_credential(name) {
        return false;
    }
    let words = words(name);
    let mut words: Vec<_> = words.iter().map(String::as_str).collect();
    while words
        .last()
        .is_some_and(|last| last.is_empty() || is_among(FORMS, last))
    {
        words.pop();
    }
    let Some((last, before)) = words.split_last() else {
        return false;
    };
    if is_among(OTHER_BEGINNINGS, words[0]) {
        return false;
    }
    let follows = |list| before.last().is_some_and(|word| is_among(list, word));
    match *last {
        "key" | "keys" => follows(KINDS_OF_KEY) && !before.contains(&"existing"),
        // An annotation such as `example.com/auth-secret` names a Secret.
        "secret" if name.contains('/') => follows("client"),
        "secret" => !follows(KINDS_OF_SECRET_OBJECT) && !before.contains(&"existing"),
        "pass" => !follows(KINDS_OF_PROXY),
        "pwd" => name != "PWD",
        _ if is_among(LAST_WORDS, last) => true,
        _ if ENDINGS.split(' ').any(|ending| last.ends_with(ending)) => true,
        // A variable such as `DB_PASSWORD_REPLICA`.
        _ if !name.contains(char::is_lowercase) => {
            let is_credential = |word: &&str| is_among("password passwd token apikey", word);
            words
                .iter()
                .position(is_credential)
                .is_some_and(|at| !words[at..].iter().any(|word| is_among(ATTRIBUTES, word)))
        }
        _ => false,
    }
}

/// Whether `value` is no switch, no path, and no reference that a program fills in.
pub fn is_literal(value: &str) -> bool {
    let value = value.trim();
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    });
    // A random text in base64 may begin with a slash too, but has capitals.
    let is_path = value.strip_prefix('/').is_some_and(|path| {
        path.split_once('/').is_some_and(|(top, _)| {
            top.chars().all(|c| c.is_ascii_lowercase() || c == '-') && top.len() > 2
        })
    });
    let is_reference = REFERENCES.split(' ').any(|start| value.starts_with(start));
    !(value.is_empty() || is_variable || is_path || is_reference || is_among(SWITCHES, value))
}

/// A quick test that nearly all names fail, since every word of every text is asked.
fn may_name_credential(name: &str) -> bool {
    name.as_bytes().windows(2).any(|pair| {
        let pair = [pair[0].to_ascii_lowercase(), pair[1].to_ascii_lowercase()];
        matches!(&pair, b"ss" | b"pw" | b"cr" | b"ok" | b"ey" | b"au")
    })
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ')
        .any(|known| known.eq_ignore_ascii_case(word))
}

/// The words of `camelCase`, `SNAKE_CASE` and the like, in lower case. A word that is a number is
/// left empty, and `token2` loses its own.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_ascii_uppercase() && spaced.ends_with(|c: char| c.is_ascii_lowercase()) {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() { c } else { ' ' });
    }
    let word = |word: &str| {
        let word = word.to_ascii_lowercase();
        if is_among(FORMS, &word) {
            return word;
        }
        word.trim_end_matches(|c: char| c.is_ascii_digit())
            .to_owned()
    };
    spaced.split_whitespace().map(word).collect()
}
