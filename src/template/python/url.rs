//! Python's `urlsplit`, which cuts any text into a URL's parts and corrects nothing.

pub struct Url {
    pub scheme: String,
    pub netloc: String,
    pub path: String,
    pub query: String,
    pub fragment: String,
}

impl Url {
    pub fn split(text: &str) -> Url {
        let text = text.trim_start_matches(|c| c <= ' ').replace(['\t', '\r', '\n'], "");
        let is_scheme = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", &text));
        let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (netloc, path) =
            rest.strip_prefix("//").map_or(("", rest), |rest| rest.split_at(rest.find('/').unwrap_or(rest.len())));
        Url {
            scheme: scheme.to_lowercase(),
            netloc: netloc.into(),
            path: path.into(),
            query: query.into(),
            fragment: fragment.into(),
        }
    }

    pub fn user_and_password(&self) -> (Option<&str>, Option<&str>) {
        let Some((login, _)) = self.netloc.rsplit_once('@') else { return (None, None) };
        login.split_once(':').map_or((Some(login), None), |(user, password)| (Some(user), Some(password)))
    }

    /// Either is empty if it is not there.
    pub fn host_and_port(&self) -> (&str, &str) {
        let address = self.netloc.rsplit('@').next().unwrap_or_default();
        match address.strip_prefix('[').and_then(|bracketed| bracketed.split_once(']')) {
            Some((host, rest)) => (host, rest.split_once(':').map_or("", |(_, port)| port)),
            None => address.split_once(':').unwrap_or((address, "")),
        }
    }
}
