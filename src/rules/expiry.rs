//! The `until` of a rule or of a hold.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

/// The last moment at which something holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expiry(pub Timestamp);

impl Expiry {
    pub fn has_passed(self, now: Timestamp) -> bool {
        now > self.0
    }
}

impl FromStr for Expiry {
    type Err = &'static str;

    /// A date includes that whole day, in UTC.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let end_of_day = || {
            if text.contains(':') {
                return None;
            }
            let date: Date = text.parse().ok()?;
            let last_second = date.at(23, 59, 59, 0);
            // The last day of the year 9999 is beyond what a timestamp holds.
            Some(
                Offset::UTC
                    .to_timestamp(last_second)
                    .unwrap_or(Timestamp::MAX),
            )
        };
        let time = text.parse().ok().or_else(end_of_day);
        time.map(Self)
            .ok_or("write a date such as 2027-01-31, or a time such as 2027-01-31T18:00:00Z")
    }
}

impl fmt::Display for Expiry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_lasts_to_the_end_of_its_day() {
        let until: Expiry = "2027-01-31".parse().unwrap();
        assert!(!until.has_passed("2027-01-31T23:59:59Z".parse().unwrap()));
        assert!(until.has_passed("2027-02-01T00:00:00Z".parse().unwrap()));
    }

    #[test]
    fn a_time_needs_its_zone() {
        let shown = |text: &str| text.parse::<Expiry>().map(|until| until.to_string());
        assert_eq!(
            shown("2027-01-31T18:00:00+02:00").unwrap(),
            "2027-01-31T16:00:00Z"
        );
        for text in ["2027-01-31T18:00:00", "2027-02-30", "soon", ""] {
            assert!(shown(text).is_err(), "{text}");
        }
    }
}
