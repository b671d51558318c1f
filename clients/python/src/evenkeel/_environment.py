"""What an engine gets of the application's environment, which is where secrets tend to be."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from evenkeel._errors import InvalidError

_HARMLESS = re.compile(
    "PATH|HOME|USER|TMPDIR|TZ|LD_LIBRARY_PATH|SSL_CERT_(FILE|DIR)|RUST_LOG"
    "|PG(APPNAME|CHANNELBINDING|CONNECT_TIMEOUT|DATABASE|GSSENCMODE|HOST(ADDR)?|OPTIONS|PASSFILE|PORT|SYSCONFDIR|USER"
    "|REQUIRE(AUTH|PEER|SSL)|SERVICE(FILE)?|SSL(CERT(MODE)?|CRL(DIR)?|KEY|MINPROTOCOLVERSION|MODE|ROOTCERT))"
)
_USUAL_VARIABLES = {
    "PGPASSWORD": re.compile(r"\s*(jdbc:)?postgres[^/\s]*//"),
    "MYSQL_PWD": re.compile(r"\s*(jdbc:)?(mysql|mariadb)[^/\s]*//"),
    "ETCDCTL_PASSWORD": re.compile(r"\s*etcd[^/\s]*//"),
}
_NAMED = "password_env="


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """libpq's variables stay, since to lose one such as PGSSLMODE would quietly weaken the connection."""
    return {name: value for name, value in environment.items() if _HARMLESS.fullmatch(name)}


def take_password(url: str, environment: Mapping[str, str], given: str | None) -> tuple[str, str | None]:
    """The URL and the password to send on standard input, in place of one that the engine would look up."""
    address, _, query = url.partition("?")
    options = query.split("&")
    if named := next((option for option in options if option.startswith(_NAMED)), None):
        password = environment.get(unquote(named.removeprefix(_NAMED)).strip())
        if password is None:
            raise InvalidError("the environment variable that password_env names is not set; set it")
        options.remove(named)
        return f"{address}?{'&'.join(options)}" if options else address, password
    usual = (environment.get(name) for name, scheme in _USUAL_VARIABLES.items() if scheme.match(url))
    return url, given or next(usual, None)
