//! Catalogs, schemas, tables and indexes. Reads come from the cache, and writes are judged by the database alone.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::get;
use axum::{Json, Router};
use evenkeel::Dependencies;
use evenkeel_examples::{Failure, freshness};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_postgres::{Client, Error};

use crate::Service;
use crate::database::{Database, failure};
use crate::path::{EntityPath, check_name};

/// Each level's table and key. A key is the parent's id and a name, so a rename touches two keys however much lies
/// beneath, and a name that was found to be free has a key to depend on.
pub const TRACKED: [(&str, &str); 4] = [
    ("catalogs", "catalogs/{name}"),
    ("schemas", "schemas/{catalog_id}/{name}"),
    ("tables", "tables/{schema_id}/{name}"),
    ("indexes", "indexes/{table_id}/{name}"),
];

/// The column by which each level below the first names its parent.
const PARENT_COLUMNS: [&str; 3] = ["catalog_id", "schema_id", "table_id"];
const TABLE_DEPTH: usize = 2;

#[derive(Serialize)]
pub struct Entity {
    id: i64,
    name: String,
    comment: String,
    /// Only a table has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    indexes: Option<Vec<String>>,
}

pub fn routes() -> Router<Arc<Service>> {
    let handlers = get(read).put(create).patch(rename).delete(drop_with_contents);
    Router::new()
        .route("/catalogs/{catalog}", handlers.clone())
        .route("/catalogs/{catalog}/schemas/{schema}", handlers.clone())
        .route("/catalogs/{catalog}/schemas/{schema}/tables/{table}", handlers.clone())
        .route("/catalogs/{catalog}/schemas/{schema}/tables/{table}/indexes/{index}", handlers)
}

/// The answer depends on every step of the path, up to the first that is missing. So when an ancestor is renamed,
/// dropped or created, all that was cached beneath it goes.
pub async fn load(
    database: Arc<Database>,
    path: EntityPath,
    depends_on: Dependencies,
) -> Result<Option<Entity>, Error> {
    let (ids, entity) = walk(&*database.connection().await?, &path).await?;
    depends_on.key(format!("catalogs/{}", path.names()[0]));
    for ((parent, name), (table, _)) in ids.iter().zip(&path.names()[1..]).zip(&TRACKED[1..]) {
        depends_on.key(format!("{table}/{parent}/{name}"));
    }
    if let Some(Entity { id, indexes: Some(_), .. }) = &entity {
        depends_on.prefix(format!("indexes/{id}/"));
    }
    Ok(entity)
}

/// The ids along the path for as far as it exists, and the entity if it all does. One statement reads one snapshot.
async fn walk(client: &Client, path: &EntityPath) -> Result<(Vec<i64>, Option<Entity>), Error> {
    let sql = "
        SELECT array_remove(ARRAY[c.id, s.id, t.id, i.id], NULL), coalesce(i.comment, t.comment, s.comment, c.comment),
            ARRAY(SELECT name FROM indexes WHERE table_id = t.id AND deleted_at IS NULL ORDER BY name)
        FROM catalogs c
        LEFT JOIN schemas s ON s.catalog_id = c.id AND s.live_name = ($1::text[])[2]
        LEFT JOIN tables t ON t.schema_id = s.id AND t.live_name = ($1::text[])[3]
        LEFT JOIN indexes i ON i.table_id = t.id AND i.live_name = ($1::text[])[4]
        WHERE c.live_name = ($1::text[])[1]";
    let Some(row) = client.query_opt(sql, &[&path.names()]).await? else { return Ok((Vec::new(), None)) };
    let (ids, comment, indexes): (Vec<i64>, _, _) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    let entity = ids.get(path.depth()).map(|&id| Entity {
        id,
        name: path.names()[path.depth()].clone(),
        comment,
        indexes: (path.depth() == TABLE_DEPTH).then_some(indexes),
    });
    Ok((ids, entity))
}

type Answer = Result<Json<Value>, Failure>;

async fn read(State(service): State<Arc<Service>>, path: EntityPath, headers: HeaderMap) -> Answer {
    let entity = service.entities.read(&path, freshness(&headers)?).await?.ok_or_else(|| path.missing())?;
    Ok(Json(json!(*entity)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Creation {
    #[serde(default)]
    comment: String,
}

async fn create(State(service): State<Arc<Service>>, path: EntityPath, Json(body): Json<Creation>) -> Answer {
    let client = service.database.connection().await.map_err(failure)?;
    let name = &path.names()[path.depth()];
    let created = match path.depth().checked_sub(1) {
        None => client.execute("INSERT INTO catalogs (name, comment) VALUES ($1, $2)", &[name, &body.comment]).await,
        Some(above) => {
            let (ids, _) = walk(&client, &path).await.map_err(failure)?;
            let ((table, _), (parents, _), column) = (TRACKED[path.depth()], TRACKED[above], PARENT_COLUMNS[above]);
            // The lock orders this with a drop of the parent, which then either refuses this row or drops it too.
            let sql = format!(
                "INSERT INTO {table} (name, comment, {column})
                 SELECT $1, $2, id FROM {parents} WHERE id = $3 AND deleted_at IS NULL FOR SHARE"
            );
            client.execute(&sql, &[name, &body.comment, &ids.get(above)]).await
        }
    };
    drop(client);
    if created.map_err(failure)? == 0 {
        return Err(Failure::not_found("its parent does not exist; create that first"));
    }
    Ok(service.written().await)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Renaming {
    name: String,
}

async fn rename(State(service): State<Arc<Service>>, path: EntityPath, Json(body): Json<Renaming>) -> Answer {
    check_name(&body.name)?;
    let client = service.database.connection().await.map_err(failure)?;
    let entity = walk(&client, &path).await.map_err(failure)?.1.ok_or_else(|| path.missing())?;
    let sql = format!("UPDATE {} SET name = $3 WHERE id = $1 AND live_name = $2", TRACKED[path.depth()].0);
    if client.execute(&sql, &[&entity.id, &entity.name, &body.name]).await.map_err(failure)? == 0 {
        return Err(path.missing());
    }
    drop(client);
    Ok(service.written().await)
}

async fn drop_with_contents(State(service): State<Arc<Service>>, path: EntityPath) -> Answer {
    if !mark_dropped(&service.database, &path).await.map_err(failure)? {
        return Err(path.missing());
    }
    Ok(service.written().await)
}

/// Goes down a level with each statement, so that each sees the rows created while the one before waited for a lock.
async fn mark_dropped(database: &Database, path: &EntityPath) -> Result<bool, Error> {
    let mut client = database.connection().await?;
    let Some(entity) = walk(&client, path).await?.1 else { return Ok(false) };
    let transaction = client.transaction().await?;
    let sql = format!("UPDATE {} SET deleted_at = now() WHERE id = $1 AND live_name = $2", TRACKED[path.depth()].0);
    if transaction.execute(&sql, &[&entity.id, &entity.name]).await? == 0 {
        return Ok(false);
    }
    let mut parents = vec![entity.id];
    for ((table, _), column) in TRACKED[1..].iter().zip(PARENT_COLUMNS).skip(path.depth()) {
        let sql = format!(
            "UPDATE {table} SET deleted_at = now() WHERE {column} = ANY ($1) AND deleted_at IS NULL RETURNING id"
        );
        parents = transaction.query(&sql, &[&parents]).await?.iter().map(|row| row.get(0)).collect();
    }
    transaction.commit().await?;
    Ok(true)
}
