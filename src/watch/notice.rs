//! Events as each chat service takes them. No I/O.

use http::Uri;
use serde_json::{Value, json};

use crate::object::text::{count, printable};
use crate::report::Event;

/// Of a line, before it is escaped.
const MAX_LINE_LENGTH: usize = 600;
const MAX_VALUE_LENGTH: usize = 60;
/// A larger event goes without its objects, since the receiver would refuse it.
const MAX_JSON_BYTES: usize = 128 << 10;
const ZERO_WIDTH_SPACE: char = '\u{200b}';

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum NoticeFormat {
    /// The events as JSON, with a `text` that Mattermost and its like display
    Json,
    /// An incoming webhook of Slack
    Slack,
    /// A workflow of Microsoft Teams
    Teams,
    /// A webhook of Discord
    Discord,
    /// A webhook of Google Chat
    GoogleChat,
}

/// One event, ready to be posted.
pub struct Notice {
    /// The release or the cluster that it is about.
    pub subject: String,
    line: String,
    /// The whole event and its size, for [`NoticeFormat::Json`].
    json: Option<(Value, usize)>,
}

impl Notice {
    pub fn new(event: Event, format: NoticeFormat, has_values: bool) -> Self {
        let event = if has_values {
            event
        } else {
            event.without_values()
        };
        let mut text = event.msg.clone();
        if has_values {
            text.extend(values(&event));
        }
        let text = printable(&text);
        let text = &text[..text.floor_char_boundary(MAX_LINE_LENGTH)];
        let json = (format == NoticeFormat::Json).then(|| {
            let mut json = json!(event);
            if json.to_string().len() > MAX_JSON_BYTES {
                json["release"]["objects"] = json!([]);
            }
            let size = json.to_string().len();
            (json, size)
        });
        let mut line = format!("helm-drift: {}", format.inert(text));
        line.truncate(line.floor_char_boundary(format.max_text_bytes() / 2));
        Self {
            subject: event.title(),
            line,
            json,
        }
    }
}

/// Such as `; data.mode: "safe" → "fast"`, for each change that is not hidden.
fn values(event: &Event) -> impl Iterator<Item = String> {
    let objects = event
        .release()
        .into_iter()
        .flat_map(|release| &release.objects);
    let changes = objects.flat_map(|object| &object.changes);
    changes
        .filter(|change| change.desired.is_some() || change.live.is_some())
        .map(|change| {
            let [declared, live] = [&change.desired, &change.live].map(|value| {
                match value.as_ref().map(Value::to_string) {
                    None if change.masked => "(hidden)".to_owned(),
                    None => "(not set)".to_owned(),
                    Some(text) if text.len() > MAX_VALUE_LENGTH => "(long)".to_owned(),
                    Some(text) => text,
                }
            });
            format!("; {}: {declared} → {live}", change.path)
        })
}

impl NoticeFormat {
    /// The format of the service to which the URL's host belongs.
    pub fn of_url(url: &Uri) -> Self {
        let host = format!(".{}", url.host().unwrap_or_default().to_ascii_lowercase());
        let is_in = |domains: &[&str]| domains.iter().any(|domain| host.ends_with(domain));
        if is_in(&[".slack.com", ".slack-gov.com"]) {
            Self::Slack
        } else if is_in(&[".discord.com", ".discordapp.com"]) {
            // With this ending, Discord takes the format of Slack.
            if url.path().ends_with("/slack") {
                Self::Slack
            } else {
                Self::Discord
            }
        } else if is_in(&[".chat.googleapis.com"]) {
            Self::GoogleChat
        } else if is_in(&[
            ".logic.azure.com",
            ".api.powerplatform.com",
            ".webhook.office.com",
        ]) {
            Self::Teams
        } else {
            Self::Json
        }
    }

    /// A text never has more characters than bytes, so these keep to limits of either kind.
    fn max_text_bytes(self) -> usize {
        match self {
            // Slack takes more, but Discord takes this format too.
            Self::Slack | Self::Discord => 2000,
            // A card of Teams may have 28 KB, counted in UTF-16 and with its markup.
            Self::GoogleChat | Self::Teams => 4000,
            // Mattermost takes 16,383 characters.
            Self::Json => 16_000,
        }
    }

    /// The body of a post with as many of the first `notices` as fit, and how many those are.
    pub fn post(self, notices: &[Notice], omitted: usize) -> (Value, usize) {
        let last_line = (omitted > 0).then(|| {
            format!(
                "helm-drift: and {} about these releases",
                count(omitted, "earlier event")
            )
        });
        let mut text_bytes = last_line.as_ref().map_or(0, String::len);
        let mut json_bytes = 0;
        let fits = |notice: &&Notice| {
            text_bytes += notice.line.len() + 1;
            json_bytes += notice.json.as_ref().map_or(0, |(_, size)| *size);
            text_bytes <= self.max_text_bytes() && json_bytes <= MAX_JSON_BYTES
        };
        let fitting = notices.iter().take_while(fits).count().max(1);
        let notices = &notices[..fitting];
        let lines: Vec<_> = notices
            .iter()
            .map(|notice| &*notice.line)
            .chain(last_line.as_deref())
            .collect();
        let text = lines.join("\n");
        let body = match self {
            Self::Slack | Self::GoogleChat => json!({"text": text}),
            Self::Discord => json!({"content": text, "allowed_mentions": {"parse": []}}),
            Self::Teams => adaptive_card(&lines),
            Self::Json => {
                let events: Vec<_> = notices
                    .iter()
                    .flat_map(|notice| &notice.json)
                    .map(|(json, _)| json)
                    .collect();
                let mut body = match events[..] {
                    [event] => event.clone(),
                    _ => json!({"schema_version": 1, "events": events, "omitted": omitted}),
                };
                body["text"] = text.into();
                body
            }
        };
        (body, fitting)
    }

    /// Chat programs make mentions and links even of plain words, so a zero-width space follows
    /// each character that could begin one.
    /// <https://docs.slack.dev/messaging/formatting-message-text#escaping>
    fn inert(self, text: &str) -> String {
        let mut escaped = String::new();
        for c in text.chars() {
            match (self, c) {
                (Self::Json | Self::Slack, '&') => escaped.push_str("&amp;"),
                (Self::Json | Self::Slack, '<') => escaped.push_str("&lt;"),
                (Self::Json | Self::Slack, '>') => escaped.push_str("&gt;"),
                (Self::Discord, '\\' | '*' | '_' | '~' | '`' | '|') => escaped.extend(['\\', c]),
                (_, '<' | '@' | '#' | '~' | '.' | ':' | ']') => {
                    escaped.extend([c, ZERO_WIDTH_SPACE]);
                }
                _ => escaped.push(c),
            }
        }
        escaped.replace(&format!("{ZERO_WIDTH_SPACE} "), " ")
    }
}

/// A `TextRun` is shown as it is, where a `TextBlock` would be read as Markdown.
/// <https://learn.microsoft.com/en-us/microsoftteams/platform/webhooks-and-connectors/how-to/connectors-using>
fn adaptive_card(lines: &[&str]) -> Value {
    let block =
        |line| json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]});
    let card = json!({
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": lines.iter().map(block).collect::<Value>(),
    });
    json!({
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    })
}
