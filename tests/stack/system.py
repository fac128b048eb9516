"""The stack, as a `System`."""

import uuid

import psycopg

from tests.system import System


class Services(System):
    """`stack` starts, stops and kills the parts: see `deploy.stack.processes.Stack`."""

    def __init__(self, stack):
        super().__init__(stack.url("results"), stack.url("intake"), stack.database, stack.env)
        self.stack = stack


def new_database(stack):
    """The address of a new, empty database on the stack's PostgreSQL."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(stack.database, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{stack.database.rpartition('/')[0]}/{name}"
