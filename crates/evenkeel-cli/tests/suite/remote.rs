//! The command line against a server.

use anyhow::Result;
use evenkeel_lab::tls::Certificates;
use evenkeel_lab::{Kind, Process};

use crate::scopes::make_token;
use crate::support::{BINARY, Site, command, run};

#[tokio::test(flavor = "multi_thread")]
async fn every_command_without_ddl_answers_through_a_server_as_it_does_from_the_database() -> Result<()> {
    let (site, folder, tls) = (Site::new(Kind::Postgres).await?, tempfile::tempdir()?, Certificates::generate()?);
    let (file, files) = (folder.path().join(".tokens"), folder.path().display().to_string());
    let token = make_token(&file, "operator", &["--write=", "--admin"]).await?;
    let narrow = make_token(&file, "narrow", &["--write=conf/"]).await?;
    let options = [("tokens", file), ("tls-cert", tls.server_cert()), ("tls-key", tls.server_key())];
    let options = options.map(|(name, path)| format!("--{name}={}", path.display()));
    let server = site.serve(&[&options[0], &options[1], &options[2], "--name=api"]).await?;
    let url = format!("https://localhost:{}/", server.address().port());
    let settings =
        [("EVENKEEL_STORE", &*url), ("EVENKEEL_TOKEN", &token), ("SSL_CERT_FILE", &tls.ca().display().to_string())];
    let remote = |arguments: &[&str]| {
        let mut remote = command(arguments);
        remote.envs(settings).env_remove("SSL_CERT_DIR");
        remote
    };
    let ok = async |arguments: &[&str]| run(&mut remote(arguments), b"").await?.text();

    let watch = Process::spawn(std::process::Command::new(BINARY).args(["watch", "a/"]).envs(settings))?;
    watch.wait_for_stdout(|line| line.starts_with("reset")).await?;
    let first = run(&mut remote(&["put", "a/b c+é?", "--if-absent", "--settle"]), b"\xff\0").await?.text()?;
    watch.wait_for_stdout(|line| line == "put\ta/b c+é?").await?;
    let second = ok(&["put", "a/b c+é?", "text", "--if-version", &first, "-m", "why"]).await?;
    let lines: String =
        (0..1500).map(|number| format!("{{\"key\":\"n/{number}\",\"value\":\"{number}\\n\"}}\n")).collect();
    run(&mut remote(&["import", "-"]), lines.as_bytes()).await?.text()?;
    std::fs::write(folder.path().join("file"), "1")?;
    run(remote(&["sync", &files, "--prefix=conf/"]).env("EVENKEEL_TOKEN", &narrow), b"").await?.text()?;
    ok(&["touch", "a/", "--prefix"]).await?;

    let reads: [&[&str]; 15] = [
        &["get", "a/b c+é?"],
        &["get", "missing"],
        &["get", "a/b c+é?", "--at", &first],
        &["list"],
        &["export", "n/"],
        &["log", "-n2"],
        &["history", "a/b c+é?"],
        &["show", &second],
        &["sync", &files, "--prefix=other/", "--check"],
        &["retention"],
        &["settle"],
        &["track", "--list"],
        &["verify"],
        &["put", "a/b c+é?", "v", "--if-absent"],
        &["nodes", "evict", "nobody"],
    ];
    for arguments in reads.iter().flat_map(|it| [it.to_vec(), [it, &["--json"][..]].concat()]) {
        let (through, direct) = (run(&mut remote(&arguments), b"").await?, site.run(&arguments).await?);
        assert_eq!(
            (through.code, through.stdout, through.stderr),
            (direct.code, direct.stdout, direct.stderr),
            "{arguments:?}"
        );
    }
    let undone = ok(&["revert", &second, "--settle"]).await?;
    assert_eq!(site.json(&["show", &undone]).await?["author"], "operator");
    for (arguments, words) in [
        (&["purge", "a/b c+é?"][..], "purged 2"),
        (&["retention", "--max-age=1h"], "1h"),
        (&["prune", "--older-than=0s"], "pruned"),
        (&["delete", "n/", "--prefix"], "-"),
        (&["nodes"], "api"),
        (&["doctor"], "a probe came back"),
        (&["namespaces"], "default"),
    ] {
        assert!(ok(arguments).await?.contains(words), "{arguments:?}");
    }

    let refused = async |mut command: tokio::process::Command| run(&mut command, b"").await;
    let with = |name: &str, value: &str, arguments: &[&str]| {
        let mut command = remote(arguments);
        command.env(name, value);
        command
    };
    refused(remote(&["init"])).await?.fails(2, "database's own URL");
    refused(remote(&["put", "k", "v", "--namespace=other"])).await?.fails(2, "has the namespace \"default\"");
    refused(with("EVENKEEL_TOKEN", "wrong", &["list"])).await?.fails(1, "set EVENKEEL_TOKEN");
    refused(with("EVENKEEL_TOKEN", &narrow, &["get", "a/b"])).await?.fails(1, "only under [\"conf/\"]");
    refused(with("SSL_CERT_FILE", &tls.wrong_ca().display().to_string(), &["list"])).await?.fails(1, "SSL_CERT_FILE");
    let with_secret = refused(with("EVENKEEL_STORE", &url.replace("://", "://me:hush@"), &["list"])).await?;
    with_secret.fails(2, "EVENKEEL_TOKEN");
    assert!(!with_secret.stderr.contains("hush"));
    Ok(())
}
