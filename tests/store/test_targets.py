import pytest
from sqlalchemy import make_url

from store.database import open_database
from store.errors import UnusableDatabaseError
from store.targets import display_name, parse_target


@pytest.mark.parametrize(
    ("hosts", "query"),
    [
        ("a:5432,b:5433", {"host": "a,b", "port": "5432,5433"}),
        ("a,b", {"host": "a,b"}),
        ("[::1]:1,b", {"host": "::1,b", "port": "1,"}),
        ("%2Frun%2Fpostgresql", {"host": "/run/postgresql"}),
    ],
)
def test_hosts_are_read_as_libpq_reads_them(hosts, query):
    target = f"postgres://ann:p,%40w@{hosts}/crawl?target_session_attrs=primary"
    url = parse_target(target)
    assert (url.username, url.password, url.host, url.database) == ("ann", "p,@w", None, "crawl")
    assert url.query == query | {"target_session_attrs": "primary"}
    assert display_name(target, url) == f"postgresql://{hosts}/crawl"


def test_a_bad_list_of_hosts_is_refused():
    with pytest.raises(UnusableDatabaseError, match="not a valid URL"):
        parse_target("postgresql://a:port,b/crawl")


def test_the_second_host_serves_while_the_first_is_down(postgres_url, tmp_path):
    url = make_url(postgres_url)
    live = f"{url.host or url.query['host']}:{url.port or url.query.get('port', '')}"
    hosts = f"{tmp_path}:5432,{live}".replace("/", "%2F")
    login = url.username + (f":{url.password}" if url.password else "")
    with open_database(f"postgresql://{login}@{hosts}/{url.database}", create=True) as db:
        assert not db.is_sqlite
    open_database(postgres_url, create=False).close()
