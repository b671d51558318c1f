//! Declaring triggers that were made with no declaration. Their names hold only hashes, so the template is read back
//! from their code.

use std::collections::BTreeMap;

use super::{Dialect, lossy, name_start};
use crate::model::{Declaration, Result, Template, Tracking};

/// What comes before each piece of the template in a trigger's code. The piece is the next thing in quotes.
pub struct Markers {
    pub(crate) start: &'static str,
    pub(crate) column: (&'static str, char),
    pub(crate) text: &'static str,
    /// Where the code for another row begins.
    pub(crate) end: &'static str,
    /// From the inside of a literal to its text.
    pub(crate) unescape: fn(&str) -> Option<String>,
}

/// A declaration for each rule and table that has triggers of this namespace.
pub(crate) async fn adopt(dialect: &dyn Dialect) -> Result<Vec<Declaration>> {
    let (start, mut found) = (name_start(dialect.namespace_name()), BTreeMap::<_, Declaration>::new());
    for row in dialect.select(dialect.trigger_sources()).await? {
        let [name, table, code] = &row.iter().map(|column| lossy(column)).collect::<Vec<_>>()[..] else { continue };
        let [rule, _, event] = name.strip_prefix(&start).unwrap_or_default().split('_').collect::<Vec<_>>()[..] else {
            continue;
        };
        let declaration = found.entry((table.clone(), rule.to_owned())).or_insert_with(|| {
            // With no template, a check touches everything, which is never too little.
            let key = dialect.markers().template(code).map(|template| template.source()).unwrap_or_default();
            let is_prefix = Tracking::new(table, &key).is_ok_and(|tracking| tracking.prefix().rule() == rule);
            Declaration { table: table.clone(), key, is_prefix, rule: rule.to_owned(), ..Declaration::default() }
        });
        declaration.events.extend((event != "truncate").then(|| event.to_ascii_uppercase()));
        declaration.events.sort_by_key(|event| ["INSERT", "UPDATE"].iter().position(|it| it == event).unwrap_or(2));
    }
    Ok(found.into_values().collect())
}

impl Markers {
    fn template(&self, code: &str) -> Option<Template> {
        let mut rest = code;
        let start = (self.unescape)(&quoted_after(&mut rest, self.start, '\'')?)?;
        let mut fields = Vec::new();
        while rest.find(self.column.0).is_some_and(|column| rest.find(self.end).is_none_or(|end| column < end)) {
            let column = quoted_after(&mut rest, self.column.0, self.column.1)?;
            fields.push((column, (self.unescape)(&quoted_after(&mut rest, self.text, '\'')?)?));
        }
        Some(Template { start, fields })
    }
}

/// Moves `rest` past the first quoted thing after `marker`, in which a doubled quote stands for one.
fn quoted_after(rest: &mut &str, marker: &str, quote: char) -> Option<String> {
    let (mut parts, mut tail) = (Vec::new(), rest.split_once(marker)?.1.split_once(quote)?.1);
    loop {
        let (part, after) = tail.split_once(quote)?;
        parts.push(part);
        let Some(more) = after.strip_prefix(quote) else {
            *rest = after;
            return Some(parts.join(&quote.to_string()));
        };
        tail = more;
    }
}
