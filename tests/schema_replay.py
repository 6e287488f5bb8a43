"""Makes new databases with the statements that the migrations sent for the first one.

Alembic takes a tenth of a second to work them out, and the tests make over a thousand databases.
"""

from sqlalchemy import event, inspect

from store.migrations import upgrade

_sent = {}  # by kind of database


def upgrade_by_replay(connection, name):
    kind = connection.dialect.name
    if inspect(connection).get_table_names():
        upgrade(connection, name)
    elif kind in _sent:
        for statement, parameters in _sent[kind]:
            connection.exec_driver_sql(statement, parameters)
    else:
        _sent[kind] = _recorded_upgrade(connection, name)


def _recorded_upgrade(connection, name):
    sent = []

    def note(_connection, _cursor, statement, parameters, *_):
        if statement.split()[0] not in ("SELECT", "PRAGMA"):
            sent.append((statement, parameters))

    event.listen(connection, "before_cursor_execute", note)
    upgrade(connection, name)
    event.remove(connection, "before_cursor_execute", note)
    return sent
