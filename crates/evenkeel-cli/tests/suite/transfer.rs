//! `import` and `export`.

use anyhow::{Context, Result};
use evenkeel::{Commit, Store};
use evenkeel_lab::{Kind, Process, eventually, on_stores};
use serde_json::json;

use crate::support::{Ran, Site, run};

const LINES: &str = "{\"key\":\"a/é\",\"value\":\"𝄞 \\\"}{\\\\\"}\n{\"key\":\"b\",\"value\":\"\"}\n";

on_stores! { real:
    async fn an_export_imports_back_to_the_same_bytes(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let store = Store::open(&site.database.url()).await?;
        let odd = Commit::new().put("binary", [0xFF, 0, b'\n']).put("empty", "").put("json", "{ \"a\": 1.0 }\r\n");
        store.commit(odd.put("large", vec![1; Commit::MAX_VALUE_BYTES])).await?;
        for half in 0..2 {
            store.commit((0..600).fold(Commit::new(), |commit, n| commit.put(format!("n/{half}/{n}"), "v"))).await?;
        }
        let exported = site.run(&["export"]).await?.stdout;
        let said = run(&mut site.command(&["import", "-", "--namespace=copy"]), &exported).await?.text()?;
        assert!(said.starts_with("imported 1204 entries"), "{said}");

        let copy = Store::builder(&site.database.url()).namespace("copy").open().await?;
        let contents = async |store: &Store| {
            let entries = store.list("", None, 2000).await?.entries;
            anyhow::Ok(entries.iter().map(|entry| (entry.key().to_owned(), entry.value().to_vec())).collect::<Vec<_>>())
        };
        assert!(contents(&copy).await? == contents(&store).await?);
        assert_eq!(site.ok(&["export", "b"]).await?, r#"{"key":"binary","value_base64":"/wAK"}"#);
        Ok(())
    }
}

#[tokio::test]
async fn files_are_taken_as_people_save_them() -> Result<()> {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let array = format!("[{}]", LINES.trim().replace('\n', ","));
    let pretty = serde_json::to_string_pretty(&serde_json::from_str::<serde_json::Value>(&array)?)?;
    let forms = [
        format!("\u{feff}{LINES}").into_bytes(),
        utf16(&format!("\u{feff}{}", LINES.replace('\n', "\r\n")), u16::to_le_bytes),
        utf16(&format!("\u{feff}{LINES}"), u16::to_be_bytes),
        utf16(LINES, u16::to_le_bytes),
        LINES.replace('\n', "\r\n\r\n  \n").into_bytes(),
        LINES.replace('\n', "\r").into_bytes(),
        LINES.trim().into(),
        LINES.repeat(2).into_bytes(),
        array.into_bytes(),
        pretty.into_bytes(),
    ];
    for (index, form) in forms.iter().enumerate() {
        let site = Site::new(Kind::Sqlite).await?;
        import(&site, form).await?.text().with_context(|| format!("form {index}"))?;
        assert_eq!(site.ok(&["export"]).await?, LINES.trim(), "form {index}");
    }
    Ok(())
}

#[tokio::test]
async fn a_value_that_is_json_is_stored_as_written_less_its_layout() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let file = r#"{"key": "o", "value": {"z": 12345678901234567890.10,
                   "a": ["x y"]}} {"key": "n", "value": null} {"value": 7, "key": "i", "version": "any"}"#;
    import(&site, file.as_bytes()).await?.text()?;
    assert_eq!(site.ok(&["list"]).await?, "i\t7\nn\tnull\no\t{\"z\":12345678901234567890.10,\"a\":[\"x y\"]}");
    Ok(())
}

#[tokio::test]
async fn a_bad_line_is_named_and_nothing_is_written() -> Result<()> {
    let too_large = json!({ "key": "k", "value": "x".repeat(Commit::MAX_VALUE_BYTES + 1) }).to_string();
    let cases: [(&[u8], &str); 10] = [
        (b"key,value", "not a JSON object"),
        (br#"{"key": "k", "vaule": "v"}"#, "vaule"),
        (br#"{"key": "k"}"#, "exactly one"),
        (br#"{"key": "k", "value": "v""#, "write each entry"),
        (br#"{"key": "k", "value": "v}"#, "write each entry"),
        (br#"{"key": "k\u0007", "value": "v"}"#, "control character"),
        (br#"{"key": "k", "value_base64": "!"}"#, "value_base64"),
        (br#"{"key": "b", "value": "other"}"#, "on line 2"),
        (b"{\"key\": \"k\", \"value\": \"caf\xE9\"}", "UTF-8"),
        (too_large.as_bytes(), "1 MiB"),
    ];
    let site = Site::new(Kind::Sqlite).await?;
    for (line, words) in cases {
        let ran = import(&site, &[LINES.as_bytes(), b"\r\n", line, b"\n", LINES.as_bytes()].concat()).await?;
        ran.fails(1, "nothing was imported: line 4: ");
        ran.fails(1, words);
    }
    import(&site, format!("[\n{}", LINES.replace('\n', ",\n")).as_bytes()).await?.fails(1, "ends inside its array");
    site.run(&["import", "no-such-file"]).await?.fails(1, "no-such-file");
    assert!(!site.database.file()?.exists());
    Ok(())
}

#[tokio::test]
async fn an_interrupted_import_says_so_and_can_be_run_again() -> Result<()> {
    let site = Site::new(Kind::Postgres).await?;
    site.ok(&["init"]).await?;
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(
        &file,
        (0..1500).map(|n| json!({ "key": format!("{n:04}"), "value": "v" }).to_string()).collect::<String>(),
    )?;
    let arguments = ["import", file.path().to_str().context("the path is not text")?];
    // An uncommitted row with a key from the second commit holds the import between the two.
    let mut holder = site.database.sql().await?;
    holder
        .execute("BEGIN; INSERT INTO evenkeel_entries SELECT id, 0, 0, 0, 0, '1400', '' FROM evenkeel_namespaces")
        .await?;

    let importer = Process::spawn(site.command(&arguments).as_std())?;
    let mut admin = site.database.admin().await?;
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    eventually("the second commit to wait", async || anyhow::Ok(admin.number(waiting).await? > 0)).await?;
    assert_eq!(importer.terminate().await?.code(), Some(1));
    let said = importer.stderr().concat();
    assert!(said.contains("after 1000 of 1500 entries") && said.contains("run it again"), "{said}");

    holder.execute("ROLLBACK").await?;
    site.ok(&arguments).await?;
    assert_eq!(site.ok(&["export"]).await?.lines().count(), 1500);
    Ok(())
}

async fn import(site: &Site, file: &[u8]) -> Result<Ran> {
    run(&mut site.command(&["import", "-"]), file).await
}
