from tests.postgres import db, postgres_url, target  # noqa: F401
