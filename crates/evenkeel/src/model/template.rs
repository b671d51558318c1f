//! Key templates, such as `indexes/{table_id}/{name}`.

use super::{Error, Result, check_name, quoted};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Template {
    /// The text before the first column, with which every key begins.
    pub(crate) start: String,
    /// Each column, and the text that follows it.
    pub(crate) fields: Vec<(String, String)>,
}

impl Template {
    pub(crate) fn parse(source: &str) -> Result<Self> {
        check_name("key template", source)?;
        let malformed = |fault| {
            Error::invalid(format!(
                "the key template {} has {fault}; write a column as {{name}}, and a brace as {{{{ or }}}}",
                quoted(source)
            ))
        };
        let (mut template, mut rest) = (Self::default(), source);
        while let Some(next) = rest.chars().next() {
            rest = &rest[next.len_utf8()..];
            match next {
                '{' | '}' if rest.starts_with(next) => {
                    rest = &rest[1..];
                    template.push(next);
                }
                '{' => {
                    let field = rest.split_once('}').filter(|(column, _)| !column.contains('{'));
                    let (column, after) = field.ok_or_else(|| malformed("a { that is not closed"))?;
                    if column.is_empty() {
                        return Err(malformed("braces that name no column"));
                    }
                    template.fields.push((column.to_owned(), String::new()));
                    rest = after;
                }
                '}' => return Err(malformed("a } that closes nothing")),
                _ => template.push(next),
            }
        }
        Ok(template)
    }

    fn push(&mut self, character: char) {
        self.fields.last_mut().map_or(&mut self.start, |(_, text)| text).push(character);
    }

    /// The one text that parses to this template.
    pub(crate) fn source(&self) -> String {
        let escaped = |text: &str| text.replace('{', "{{").replace('}', "}}");
        let fields = self.fields.iter().map(|(column, text)| format!("{{{column}}}{}", escaped(text)));
        escaped(&self.start) + &fields.collect::<String>()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..<_>::default() })]

        #[test]
        fn every_template_can_be_written(start in "[a/{}é]{1,5}", fields in vec(("[a é'\"]{1,4}", "[a/{}é]{0,4}"), 0..4)) {
            let template = Template { start, fields };
            prop_assert_eq!(Template::parse(&template.source()).ok(), Some(template));
        }

        #[test]
        fn any_text_is_refused_or_read_without_loss(source in "[aé{}\n]{0,8}") {
            match Template::parse(&source) {
                Ok(template) => prop_assert_eq!(template.source(), source),
                Err(error) => prop_assert!(error.to_string().contains("key template")),
            }
        }
    }
}
