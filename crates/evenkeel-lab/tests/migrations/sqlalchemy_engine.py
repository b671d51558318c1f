"""From a store's URL to a SQLAlchemy engine."""

import sqlalchemy


def engine_for(url):
    scheme, rest = url.split(":", 1)
    start = {"sqlite": "sqlite:///", "postgres": "postgresql+psycopg:", "mysql": "mysql+pymysql:"}[scheme]
    return sqlalchemy.create_engine(start + rest)
