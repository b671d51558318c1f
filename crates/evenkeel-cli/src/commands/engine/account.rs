//! Putting an account into a store's URL, for frameworks that keep the two apart.

use evenkeel_server::cli::wire::Problem;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// What the URL says itself comes first, as it does for JDBC drivers. A store with no accounts ignores them.
pub fn add(url: &str, user: Option<&str>, password: Option<&str>) -> Result<String, Problem> {
    let [user, password] = [user, password].map(|part| part.filter(|part| !part.is_empty()));
    let plain = url.strip_prefix("jdbc:").unwrap_or(url);
    if user.or(password).is_none() || ["sqlite", "file:", "memory:"].iter().any(|scheme| plain.starts_with(scheme)) {
        return Ok(url.to_owned());
    }
    let (front, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let (scheme, rest) = front.split_once("//").ok_or_else(|| {
        Problem::invalid("a user and a password can be added only to a URL with a host; write SCHEME://HOST/DATABASE")
    })?;
    let (account, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (own_user, own_password) = account.split_once(':').map_or((account, None), |(user, word)| (user, Some(word)));

    let has_option = |name: &str| query.to_ascii_lowercase().split(['?', '&']).any(|pair| pair.starts_with(name));
    let encoded = |part: &str| utf8_percent_encode(part, NON_ALPHANUMERIC).to_string();
    let user = user.filter(|_| own_user.is_empty() && !has_option("user=")).map_or(own_user.to_owned(), encoded);
    let has_password = ["password=", "password_file=", "password_env="].into_iter().any(has_option);
    let password = own_password.map(str::to_owned).or(password.filter(|_| !has_password).map(encoded));
    Ok(format!("{scheme}//{user}{}@{place}{query}", password.map(|word| format!(":{word}")).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_url_lacks_is_added() {
        for (url, whole) in [
            ("jdbc:postgresql://db/app?ssl=true", "jdbc:postgresql://me:a%40%2F@db/app?ssl=true"),
            ("jdbc:mysql:loadbalance://a,b/app", "jdbc:mysql:loadbalance://me:a%40%2F@a,b/app"),
            ("postgres://own@db/app", "postgres://own:a%40%2F@db/app"),
            ("postgres://own:word@db/app", "postgres://own:word@db/app"),
            ("jdbc:mysql://db/app?user=own&password=w@rd", "jdbc:mysql://@db/app?user=own&password=w@rd"),
            ("jdbc:sqlite:app.db", "jdbc:sqlite:app.db"),
        ] {
            assert_eq!(add(url, Some("me"), Some("a@/")).unwrap(), whole);
        }
        assert!(add("host=db", Some("me"), None).is_err());
    }
}
