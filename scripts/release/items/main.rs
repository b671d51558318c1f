//! Prints what a crate's users lose between two of rustdoc's JSON files, and fails if that is anything.
//!
//! `public-api` writes each item's signature with public paths, so a move between private modules changes nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use rustdoc_types::{Attribute, Crate, FORMAT_VERSION, Id, Item, ItemEnum, StructKind, VariantKind};

fn main() -> Result<ExitCode> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [released, today] = &arguments[..] else { bail!("usage: release-items RELEASED.json TODAY.json") };
    let (released, today) = (Surface::read(released)?, Surface::read(today)?);

    let mut losses: Vec<_> =
        released.offers.difference(&today.offers).map(|offer| format!("removed or changed: {offer}")).collect();
    for (owner, before) in &released.demands {
        match today.demands.get(owner) {
            Some(now) => losses.extend(now.difference(before).map(|new| format!("`{owner}` now demands `{new}`"))),
            None if today.offers.contains(owner) => losses.push(format!("`{owner}` is no longer exhaustive")),
            None => {}
        }
    }
    losses.iter().for_each(|loss| println!("{loss}"));
    println!("{} released items, {} broken", released.offers.len(), losses.len());
    Ok(if losses.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[derive(Default)]
struct Surface {
    /// What users may rely on. It may only grow.
    offers: BTreeSet<String>,
    /// The names that users must spell out in full to match, build or implement an item. They may not grow.
    demands: BTreeMap<String, BTreeSet<String>>,
}

impl Surface {
    fn read(path: &str) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_slice(&std::fs::read(path).context(path.to_owned())?)?;
        let format = &json["format_version"];
        ensure!(
            format == FORMAT_VERSION,
            "this toolchain's rustdoc writes format {format}, not {FORMAT_VERSION}: \
             move public-api and rustdoc-types in scripts/release/items/Cargo.toml to versions that read it"
        );
        let docs: Crate = serde_json::from_value(json)?;
        // Blanket impls come and go with dependencies, and follow from the impls that are listed.
        let api = public_api::Builder::from_rustdoc_json(path).omit_blanket_impls(true).build()?;
        let signatures: HashMap<_, _> = api.items().map(|item| (item.id(), item.to_string())).collect();

        let mut surface = Self::default();
        for public in api.items() {
            let item = &docs.index[&public.id()];
            if !is_promise(item) {
                continue;
            }
            // `demands` judges this attribute, which may be dropped but not added.
            let mut signature = public.to_string().replace("#[non_exhaustive] ", "");
            if let Some(parent) = public.parent_id()
                && let ItemEnum::Impl(block) = &docs.index[&parent].inner
            {
                // The trait fixes these signatures, however an impl spells them.
                if block.trait_.is_some() && matches!(item.inner, ItemEnum::Function(_)) {
                    continue;
                }
                // A method's bounds include those of its block.
                signature = format!("{} {{ {signature} }}", signatures[&parent]);
            }
            if let Some(names) = demands(item, &docs) {
                surface.demands.insert(signature.clone(), names);
            }
            if matches!(&item.inner, ItemEnum::Trait(it) if it.is_dyn_compatible) {
                surface.offers.insert(format!("dyn of {signature}"));
            }
            // Becoming const takes nothing away.
            surface.offers.insert(signature.replace("const fn ", "fn "));
            surface.offers.insert(signature);
        }
        Ok(surface)
    }
}

/// Users cannot depend on how methods are grouped, on the lack of an impl, or on the compiler's unstable auto traits.
fn is_promise(item: &Item) -> bool {
    let ItemEnum::Impl(block) = &item.inner else { return true };
    let Some(implemented) = &block.trait_ else { return false };
    !block.is_negative && !(block.is_synthetic && ["Freeze", "UnsafeUnpin"].contains(&implemented.path.as_str()))
}

/// `None` for an item that is free to grow.
fn demands(item: &Item, docs: &Crate) -> Option<BTreeSet<String>> {
    if item.attrs.contains(&Attribute::NonExhaustive) {
        return None;
    }
    let all_public = |fields: &[Option<Id>]| fields.iter().copied().collect::<Option<Vec<_>>>();
    let parts = match &item.inner {
        ItemEnum::Enum(it) if !it.has_stripped_variants => it.variants.clone(),
        ItemEnum::Struct(it) => match &it.kind {
            StructKind::Unit => Vec::new(),
            StructKind::Tuple(fields) => all_public(fields)?,
            StructKind::Plain { fields, has_stripped_fields } => (!has_stripped_fields).then(|| fields.clone())?,
        },
        ItemEnum::Variant(it) => match &it.kind {
            VariantKind::Plain => Vec::new(),
            VariantKind::Tuple(fields) => all_public(fields)?,
            VariantKind::Struct { fields, has_stripped_fields } => (!has_stripped_fields).then(|| fields.clone())?,
        },
        ItemEnum::Trait(it) => it.items.iter().copied().filter(|id| lacks_default(&docs.index[id])).collect(),
        _ => return None,
    };
    Some(parts.iter().filter_map(|id| docs.index[id].name.clone()).collect())
}

fn lacks_default(member: &Item) -> bool {
    match &member.inner {
        ItemEnum::Function(function) => !function.has_body,
        ItemEnum::AssocConst { value, .. } => value.is_none(),
        ItemEnum::AssocType { type_, .. } => type_.is_none(),
        _ => false,
    }
}
