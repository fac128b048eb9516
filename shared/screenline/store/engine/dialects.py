"""The SQL that differs between SQLite and PostgreSQL, side by side."""

from typing import Any, ClassVar

import msgspec
import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles


class Many(sa.TypeDecorator[Any]):
    """A list or an array, bound as one JSON text."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return msgspec.json.encode(value.tolist() if isinstance(value, np.ndarray) else list(value)).decode()


class PerEngine(sa.FunctionElement[Any]):
    """An expression with a template for each engine. `{kind}` is the type of its first argument."""

    sqlite: ClassVar[str]
    postgresql: ClassVar[str]


@compiles(PerEngine)
def _spell(element: PerEngine, compiler: Any, **options: Any) -> str:
    arguments = [compiler.process(clause, **options) for clause in element.clauses]
    kind = next(iter(element.clauses)).type.compile(compiler.dialect)
    return getattr(element, compiler.dialect.name).format(*arguments, kind=kind)


class Among(PerEngine):
    """`column IN` the list that is bound as `name`, however long it is."""

    inherit_cache = True
    sqlite = "{0} IN (SELECT value FROM json_each({1}))"
    postgresql = "{0} = ANY (ARRAY(SELECT json_array_elements_text({1}::json)::{kind}))"

    def __init__(self, column: sa.ColumnElement[Any], name: str) -> None:
        super().__init__(column, sa.bindparam(name, type_=Many()))


class AmongFound(PerEngine):
    """`column IN` what a query finds. That query runs first, and the column's index is then read in order."""

    inherit_cache = True
    sqlite = "{0} IN {1}"
    postgresql = "{0} = ANY (ARRAY{1})"

    def __init__(self, column: sa.ColumnElement[Any], query: sa.Select) -> None:
        super().__init__(column, query.scalar_subquery())


class Lists(PerEngine):
    """Whether a JSON array of whole numbers holds a number."""

    inherit_cache, type = True, sa.Boolean()
    sqlite = "EXISTS (SELECT 1 FROM json_each({0}) WHERE value = {1})"
    postgresql = "({0}::jsonb @> to_jsonb({1}::bigint))"


class JoinedTexts(PerEngine):
    """All of a column's values as one text: the second argument stands for a null, and the third between two."""

    inherit_cache, type = True, sa.Text()
    sqlite = "group_concat(coalesce({0}, {1}), {2})"
    postgresql = "string_agg(coalesce(({0})::text, {1}), {2})"


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that can say what to do on a conflict."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
