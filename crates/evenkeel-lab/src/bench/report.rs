//! What a benchmark found, as text and as JSON.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Kind;

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub benchmark: String,
    pub store: String,
    pub quick: bool,
    pub tables: Vec<Table>,
    pub targets: Vec<Target>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Table {
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Row {
    pub label: String,
    /// One for each column.
    pub values: Vec<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    pub value: f64,
    pub limit: Limit,
    pub is_met: bool,
    /// Whether a miss fails `--check` on this store.
    pub binds: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    AtMost(f64),
    AtLeast(f64),
}

impl Report {
    pub fn new(benchmark: &str, store: Kind, quick: bool) -> Self {
        Self { benchmark: benchmark.into(), store: store.to_string(), quick, tables: Vec::new(), targets: Vec::new() }
    }

    /// The one of two sizes that this run uses.
    pub fn sized<T>(&self, quick: T, full: T) -> T {
        if self.quick { quick } else { full }
    }

    /// Begins a table, which takes the rows that follow.
    pub fn table(&mut self, title: impl Into<String>, columns: &[&str]) {
        let columns = columns.iter().map(|column| column.to_string()).collect();
        self.tables.push(Table { title: title.into(), columns, rows: Vec::new() });
    }

    pub fn row(&mut self, label: impl Into<String>, values: &[f64]) {
        let table = self.tables.last_mut().expect("a table is begun before its rows");
        table.rows.push(Row { label: label.into(), values: values.to_vec() });
    }

    /// Judges a figure against a target that binds on PostgreSQL.
    pub fn target(&mut self, name: impl Into<String>, value: f64, limit: Limit) {
        self.target_on(&[Kind::Postgres], name, value, limit);
    }

    pub fn target_on(&mut self, stores: &[Kind], name: impl Into<String>, value: f64, limit: Limit) {
        let is_met = match limit {
            Limit::AtMost(most) => value <= most,
            Limit::AtLeast(least) => value >= least,
        };
        let binds = stores.iter().any(|store| store.to_string() == self.store);
        self.targets.push(Target { name: name.into(), value, limit, is_met, binds });
    }

    pub fn misses_a_target(&self) -> bool {
        self.targets.iter().any(|target| target.binds && !target.is_met)
    }
}

/// A figure with as many decimals as its size deserves.
pub fn figure(value: f64) -> String {
    match value {
        _ if value >= 100.0 || value.fract() == 0.0 => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} on {}{}", self.benchmark, self.store, self.sized(", quick", ""))?;
        self.tables.iter().try_for_each(|table| write!(f, "\n{table}"))?;
        for Target { name, value, limit, is_met, binds } in &self.targets {
            let verdict = match (is_met, binds) {
                (true, _) => "met",
                (false, true) => "MISSED",
                (false, false) => "missed, but does not bind on this store",
            };
            let limit = match *limit {
                Limit::AtMost(most) => format!("at most {most}"),
                Limit::AtLeast(least) => format!("at least {least}"),
            };
            write!(f, "\n{name} ({limit}: {verdict}): {}", figure(*value))?;
        }
        Ok(())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let margin = self.rows.iter().map(|row| row.label.len()).max().unwrap_or(0);
        writeln!(f, "{}", self.title)?;
        let heading = ("", self.columns.clone());
        let rows = self.rows.iter().map(|row| (&*row.label, row.values.iter().copied().map(figure).collect()));
        for (label, cells) in [heading].into_iter().chain(rows) {
            write!(f, "{label:margin$}")?;
            for (cell, column) in cells.iter().zip(&self.columns) {
                write!(f, "  {cell:>width$}", width = column.len().max(7))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
