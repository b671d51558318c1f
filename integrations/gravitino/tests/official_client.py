"""Gravitino's own Python client, which knows nothing of Evenkeel, writes through one server and reads from the other."""

import sys
import time

from gravitino import Catalog, GravitinoAdminClient, GravitinoClient, NameIdentifier, SchemaChange

first, second = sys.argv[1:]
GravitinoAdminClient(uri=first).create_metalake("python", "", {})
GravitinoClient(first, "python").create_catalog("models", Catalog.Type.MODEL, "model", "", {})
writer, reader = (GravitinoClient(url, "python").load_catalog("models") for url in (first, second))

writer.as_schemas().create_schema("sales", "", {"mark": "old"})
model = NameIdentifier.of("sales", "churn")
reader.as_model_catalog().register_model(model, "", {})
assert reader.as_schemas().load_schema("sales").properties()["mark"] == "old"
assert reader.as_model_catalog().get_model(model).latest_version() == 0

writer.as_schemas().alter_schema("sales", SchemaChange.set_property("mark", "new"))
writer.as_model_catalog().link_model_version(model, "s3://models/churn", [], "", {})
deadline = time.monotonic() + 60
while reader.as_model_catalog().get_model(model).latest_version() != 1:
    assert time.monotonic() < deadline, "the other server never saw the new version"
assert reader.as_schemas().load_schema("sales").properties()["mark"] == "new"
print("agreed")
