//! What a broken list or watch calls for: whether to list again, and how long to wait first. It does no I/O.

use std::time::Duration;

use http::StatusCode;

use crate::cluster::Error;
use crate::cluster::transport::RequestError;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// The longest pause before an attempt that costs the server little.
pub(in crate::cluster::cache) const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// The longest pause when the server is overloaded, or when each attempt costs a whole list. It is client-go's.
const MAX_COSTLY_PAUSE: Duration = Duration::from_secs(30);
/// The pauses for a kind that is denied and not primary. Its reads still work meanwhile.
const FIRST_DENIED_PAUSE: Duration = Duration::from_secs(1);
const MAX_DENIED_PAUSE: Duration = Duration::from_secs(60);
/// A longer `Retry-After` is taken for a mistake.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
/// After so many 5xx in a row, the position itself is suspected: the server may be unable to decode the next event.
const MAX_SERVER_ERRORS: u32 = 20;

/// Where the attempt that failed stood.
#[derive(Clone, Copy, Default)]
pub(super) struct Attempt {
    pub is_primary: bool,
    /// It began with a list, which succeeded.
    pub has_listed: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Recovery {
    pub must_list: bool,
    /// At least.
    pub pause: Duration,
}

/// The failures since the watch was last healthy.
#[derive(Default)]
pub(super) struct Backoff {
    pause: Duration,
    server_errors: u32,
}

impl Backoff {
    /// `failed` is `None` for a watch that ended at once, without an error.
    pub fn next(&mut self, failed: Option<&RequestError>, attempt: Attempt) -> Recovery {
        let error = failed.map(|failed| &failed.error);
        let code = error.and_then(Error::code);
        let retry_after = failed.and_then(|failed| failed.retry_after);
        self.server_errors = if code.is_some_and(|code| code.is_server_error()) { self.server_errors + 1 } else { 0 };
        let must_list = error.is_some_and(loses_position) || self.server_errors == MAX_SERVER_ERRORS;
        self.server_errors %= MAX_SERVER_ERRORS;
        let is_costly = (must_list && attempt.has_listed)
            || matches!(error, Some(Error::Malformed(_)))
            || (code == Some(StatusCode::TOO_MANY_REQUESTS) && retry_after.is_none());
        let (shortest, longest) = if error.is_some_and(is_denial) && !attempt.is_primary {
            (FIRST_DENIED_PAUSE, MAX_DENIED_PAUSE)
        } else {
            (FIRST_PAUSE, if is_costly { MAX_COSTLY_PAUSE } else { LONGEST_PAUSE })
        };
        self.pause = (self.pause * 2).clamp(shortest, longest);
        Recovery { must_list, pause: self.pause.max(retry_after.unwrap_or_default().min(MAX_RETRY_AFTER)) }
    }
}

/// Whether the rights, the CRD or the verb are missing.
pub(super) fn is_denial(error: &Error) -> bool {
    matches!(error.code(), Some(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED))
}

/// Whether a watch cannot go on from where it was.
fn loses_position(error: &Error) -> bool {
    match error {
        // The server is behind our position, as after a restore.
        Error::Refused { body, .. } if body.contains("ResourceVersionTooLarge") => true,
        Error::Refused { code, .. } => {
            let is_passing = [StatusCode::TOO_MANY_REQUESTS, StatusCode::UNAUTHORIZED, StatusCode::REQUEST_TIMEOUT];
            !code.is_server_error() && !is_passing.contains(code)
        }
        Error::Transport(_) | Error::Deadline(_) | Error::Config(_) => false,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(code: u16, body: &str) -> RequestError {
        RequestError::refused(StatusCode::from_u16(code).unwrap(), None, body.into())
    }

    /// After the same failure `times` times.
    fn recovery(failed: &RequestError, times: usize, attempt: Attempt) -> Recovery {
        let mut backoff = Backoff::default();
        std::iter::repeat_with(|| backoff.next(Some(failed), attempt)).nth(times - 1).unwrap()
    }

    #[test]
    fn only_a_lost_position_needs_a_list() {
        let must_list = |failed: RequestError| recovery(&failed, 1, Attempt::default()).must_list;
        for code in [401, 429, 500, 502, 503, 504] {
            assert!(!must_list(refusal(code, "")), "{code}");
        }
        assert!(!must_list(Error::Transport(String::new()).into()));
        for code in [400, 403, 404, 410] {
            assert!(must_list(refusal(code, "")), "{code}");
        }
        assert!(must_list(refusal(504, r#"{"details":{"causes":[{"reason":"ResourceVersionTooLarge"}]}}"#)));
    }

    #[test]
    fn a_position_that_always_fails_is_given_up_unless_the_server_is_only_busy() {
        let must_list = |code, times| recovery(&refusal(code, ""), times, Attempt::default()).must_list;
        assert_eq!([19, 20, 21].map(|times| must_list(500, times)), [false, true, false]);
        assert!(!must_list(429, 20));
    }

    #[test]
    fn pauses_grow_with_what_an_attempt_costs() {
        let seconds = |code, attempt| recovery(&refusal(code, ""), 15, attempt).pause.as_secs();
        let (dependent, primary) = (Attempt::default(), Attempt { is_primary: true, has_listed: false });
        assert_eq!([503, 429, 403].map(|code| seconds(code, dependent)), [3, 30, 60]);
        assert_eq!([seconds(403, primary), seconds(410, Attempt { has_listed: true, ..primary })], [3, 30]);
    }

    #[test]
    fn retry_after_is_heeded() {
        let failed = refusal(429, r#"{"details":{"retryAfterSeconds":45}}"#);
        assert_eq!(recovery(&failed, 1, Attempt::default()).pause, Duration::from_secs(45));
    }
}
