//! `sync`, and importing other tools' files.

use std::fs;
use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use evenkeel::Store;
use evenkeel_lab::{Database, Kind, on_stores};
use serde_json::json;

use crate::support::{Site, run};

const POLICY: &str = "名前: Zoë\nправило: 𝄞\n";

fn save(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(folder.join(name).parent().unwrap_or(folder))?;
    Ok(fs::write(folder.join(name), bytes)?)
}

/// The same text, as editors and shells save it.
fn forms(text: &str) -> [Vec<u8>; 5] {
    let (crlf, marked) = (text.replace('\n', "\r\n"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), text.into(), crlf.into(), marked.into()]
}

#[tokio::test]
async fn a_prefix_follows_its_folder_in_one_commit() -> Result<()> {
    let (site, folder) = (Site::new(Kind::Sqlite).await?, tempfile::tempdir()?);
    let (path, dir) = (folder.path(), folder.path().display().to_string());
    let sync = async |more: &[&str]| site.run(&[&["sync", &dir, "--prefix=conf"], more].concat()).await;
    site.ok(&["put", "conf/stray", "1"]).await?;
    site.ok(&["put", "conf2/neighbour", "1"]).await?;
    site.ok(&["put", "conf/.git/HEAD", "kept"]).await?;
    sync(&["--delete"]).await?.fails(1, "has no file");
    save(path, "a.yml", "one\ntwo\n")?;
    save(path, "equipe/política é.yml", POLICY)?;
    save(path, ".git/HEAD", "ref")?;
    site.run(&["sync", &dir, "--prefix=", "--delete"]).await?.fails(1, "the whole namespace");

    let first = sync(&["-m", "From git"]).await?;
    assert!(
        first.stderr.contains("only --delete removes") && first.text()?.starts_with("wrote 2 entries and deleted 0")
    );
    assert_eq!(
        site.json(&["log", "--limit=1"]).await?["records"][0]["changes"][1]["key"],
        "conf/equipe/política é.yml"
    );
    for form in forms(POLICY) {
        save(path, "equipe/política é.yml", form)?;
        assert_eq!(sync(&["--check"]).await?.text()?, "0 entries would change");
    }

    save(path, "a.yml", "one\n2\n")?;
    let preview = "changed conf/a.yml\n@@ -1,2 +1,2 @@\n one\n-two\n+2\ndeleted conf/stray\n-1\n2 entries would change";
    assert_eq!(sync(&["--dry-run", "--delete"]).await?.text()?, preview);
    sync(&["--check"]).await?.fails(1, "differs from the folder");
    let before = site.ok(&["export"]).await?;
    save(path, "latin.txt", b"caf\xe9")?;
    sync(&[]).await?.fails(1, "latin.txt\": it is not UTF-8 text");
    assert_eq!(site.ok(&["export"]).await?, before);

    let said = sync(&["--binary", "--delete", "--settle"]).await?.text()?;
    assert_eq!(site.run(&["get", "conf/latin.txt"]).await?.stdout, b"caf\xe9");
    site.ok(&["revert", said.rsplit(' ').next().unwrap_or_default()]).await?;
    assert_eq!(site.ok(&["export"]).await?, before);
    Ok(())
}

on_stores! { [sqlite, etcd]:
    async fn a_folder_past_the_limits_goes_in_steps_and_says_so(kind: Kind) -> Result<()> {
        let (site, folder) = (Site::new(kind).await?, tempfile::tempdir()?);
        let (files, bytes) = if kind == Kind::Etcd { (3, 700_000) } else { (1001, 1) };
        (0..files).try_for_each(|number| save(folder.path(), &number.to_string(), "x".repeat(bytes)))?;
        let sync = ["sync", &folder.path().display().to_string(), "--prefix="];
        let ran = site.run(&sync).await?;
        assert!(ran.stderr.contains("in steps") && ran.text()?.starts_with(&format!("wrote {files} entries")));
        site.ok(&[&sync[..], &["--check"]].concat()).await.map(drop)
    }
}

#[tokio::test]
async fn what_etcdctl_prints_imports_to_the_same_bytes() -> Result<()> {
    let (etcd, site, folder) =
        (Database::shared(Kind::Etcd).await?, Site::new(Kind::Sqlite).await?, tempfile::tempdir()?);
    let pairs: [(&str, &[u8]); 3] =
        [("/app/binary", b"\xff\0\r\n"), ("/app/empty", b""), ("/app/ключ", POLICY.as_bytes())];
    for (key, value) in pairs {
        save(folder.path(), "value", value)?;
        let mut put = tokio::process::Command::new("etcdctl");
        put.arg(format!("--endpoints={}", etcd.address())).args(["put", key]).args(value.is_empty().then_some(""));
        assert!(put.stdin(fs::File::open(folder.path().join("value"))?).output().await?.status.success());
    }
    let import =
        async |text: &[u8], more: &[&str]| run(&mut site.command(&[&["import", "-"], more].concat()), text).await;
    let cut_short = etcd.etcdctl(&["get", "--prefix", "/app/", "-w", "json", "--limit=1"]).await?;
    import(cut_short.as_bytes(), &["--format=etcd"]).await?.fails(1, "no --limit");
    let whole = etcd.etcdctl(&["get", "--prefix", "/app/", "-w", "json"]).await?;
    import(whole.as_bytes(), &[]).await?.fails(1, "give --format etcd");
    for form in forms(&whole) {
        assert!(import(&form, &["--format=etcd"]).await?.text()?.starts_with("imported 3 entries"));
    }
    let stored = Store::open(&site.database.url()).await?.list("", None, 10).await?.entries;
    assert_eq!(stored.iter().map(|entry| (entry.key(), entry.value())).collect::<Vec<_>>(), pairs);
    Ok(())
}

#[tokio::test]
async fn consuls_export_and_a_plain_object_import_as_people_save_them() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let consul = json!([
        { "key": "app/", "flags": 0, "value": "" },
        { "key": "app/n", "flags": 42, "value": BASE64_STANDARD.encode(r#"{"max":1.5}"#) },
        { "key": "app/ключ", "flags": 0, "value": BASE64_STANDARD.encode(POLICY) },
    ]);
    let plain = json!({ "app/": "", "app/n": { "max": 1.5 }, "app/ключ": POLICY });
    let wanted = [("app/", ""), ("app/n", r#"{"max":1.5}"#), ("app/ключ", POLICY)];
    let wanted = wanted.map(|(key, value)| json!({ "key": key, "value": value }).to_string()).join("\n");
    for (format, document) in [("consul", consul), ("json", plain)] {
        for (number, form) in forms(&serde_json::to_string_pretty(&document)?).iter().enumerate() {
            let namespace = format!("--namespace={format}{number}");
            run(&mut site.command(&["import", "-", &namespace]), form)
                .await?
                .fails(1, &format!("give --format {format}"));
            run(&mut site.command(&["import", "-", &namespace, "--format", format]), form).await?.text()?;
            assert_eq!(site.ok(&["export", &namespace]).await?, wanted);
        }
    }
    for (format, text, words) in [
        ("json", r#"{"a": 1, "a": 2}"#, "entry 2: \"a\" has another value on entry 1"),
        ("consul", r#"[{"key": "a", "value": "text"}]"#, "leave --format out"),
        ("consul", r#"[{"key": "a", "flags": 0, "value": "no base64"}]"#, "entry 1: it is not in base64"),
        ("etcd", "/app/key\nvalue\n", "not what `etcdctl get -w json` prints"),
    ] {
        run(&mut site.command(&["import", "-", "--format", format]), text.as_bytes()).await?.fails(1, words);
    }
    Ok(())
}
