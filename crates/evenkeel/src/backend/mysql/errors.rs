//! Wording the errors of MySQL and MariaDB, and telling those that pass from those that last.

use mysql_async::{DriverError, Error as Failure, ServerError};

use super::rows::replica;
use crate::backend::faults::{busy, describe, lost, namespace_gone, routine_missing};
use crate::backend::tls::refused_handshake;
use crate::model::Error;

pub(super) fn connect_error(cause: Failure) -> Error {
    let text = match &cause {
        Failure::Server(refusal) => message(refusal),
        _ => innermost(&cause),
    };
    let lasting = |remedy| Error::incompatible(format!("{text}; {remedy}"));
    match cause {
        Failure::Server(refusal) => match refusal.code {
            1045 | 1698 => lasting("check the user and the password, and whether the account demands TLS"),
            1044 => lasting("check the database's name, and grant the account its use"),
            1049 => lasting("create the database, or correct its name"),
            1130 => lasting("create an account for this host"),
            1820 | 1862 => lasting("give the account a new password"),
            3118 | 4151 => lasting("unlock the account"),
            3159 => lasting("raise ssl-mode"),
            _ => Error::unavailable(text),
        },
        Failure::Driver(DriverError::NoClientSslFlagFromServer) => {
            Error::incompatible("the server does not support TLS; turn TLS on there, or lower ssl-mode")
        }
        Failure::Driver(DriverError::CleartextPluginDisabled) => {
            lasting("this account needs its password sent as it is, so demand TLS with ssl-mode")
        }
        Failure::Driver(DriverError::UnknownAuthPlugin { name }) if name == "dialog" => {
            lasting("set pam_use_cleartext_plugin on the server, and demand TLS with ssl-mode")
        }
        Failure::Driver(DriverError::UnknownAuthPlugin { .. } | DriverError::MysqlOldPasswordDisabled) => {
            lasting("use an account with caching_sha2_password, mysql_native_password or ed25519")
        }
        _ => refused_handshake(&text).unwrap_or_else(|| Error::unavailable(text.clone())),
    }
}

pub(super) fn error(cause: Failure) -> Error {
    let Failure::Server(refusal) = &cause else { return lost(innermost(&cause)) };
    let message = message(refusal);
    match refusal.code {
        1020 | 1205 | 1213 => busy(format!("another transaction is in the way ({message}); try again")),
        1969 | 3024 => busy(format!("the server was too slow ({message}); look for a large open transaction")),
        1044 | 1142 | 1143 | 1227 | 1370 => Error::incompatible(format!(
            "{message}; have the database's owner run the statements from `evenkeel init --print-sql`"
        )),
        1049 | 1146 => namespace_gone(),
        1305 => routine_missing(&message),
        1290 | 1792 | 1836 => replica(),
        1419 => Error::incompatible(format!(
            "{message}; have an administrator run the statements from `evenkeel track --print-sql`"
        )),
        1665 => Error::incompatible(format!("{message}; set binlog_format to ROW or MIXED")),
        1820 => Error::incompatible(format!("{message}; give the account a new password")),
        1021 | 1114 => Error::unavailable(format!("{message}; make room on the server's disk")),
        _ if refusal.state.starts_with("42") => {
            Error::incompatible(format!("the server refused a statement: {message}"))
        }
        // A session that is killed, or a proxy that lost its server, may have committed first.
        _ => lost(message),
    }
}

fn message(refusal: &ServerError) -> String {
    refusal.message.replace(char::is_control, " ")
}

/// The driver's outer errors say only which of its layers failed.
fn innermost(cause: &Failure) -> String {
    describe(cause).replace("Input/output error: ", "")
}
