//! The names that lead to an entity.

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use evenkeel_examples::Failure;

/// A catalog's name, and then those of a schema, a table and an index, as far as the entity goes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct EntityPath(Vec<String>);

impl EntityPath {
    pub fn names(&self) -> &[String] {
        &self.0
    }

    /// 0 for a catalog, up to 3 for an index.
    pub fn depth(&self) -> usize {
        self.0.len() - 1
    }

    pub fn missing(&self) -> Failure {
        Failure::not_found(format!("{:?} does not exist", self.0.join(".")))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for EntityPath {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let names = Path::<Vec<String>>::from_request_parts(parts, state).await;
        let Path(names) = names.map_err(|refusal| Failure::invalid(refusal.body_text()))?;
        names.iter().try_for_each(|name| check_name(name))?;
        Ok(Self(names))
    }
}

pub fn check_name(name: &str) -> Result<(), Failure> {
    if name.is_empty() || name.len() > 255 || name.contains(char::is_control) {
        return Err(Failure::invalid("give a name of 1 to 255 bytes, with no control characters"));
    }
    Ok(())
}
