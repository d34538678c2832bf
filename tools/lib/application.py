"""An application that writes throughout, and moves to its other database when it is refused."""

from __future__ import annotations

import itertools
import random
import threading
import time
from collections.abc import Sequence
from typing import Any

import psycopg2

from .database import Database
from .waiting import wait_until

# The journal has no key, so a change that is applied twice shows there.
SCHEMA = """
CREATE TABLE account(id int PRIMARY KEY, balance bigint NOT NULL, note text);
INSERT INTO account SELECT g, 0, md5(g::text) FROM generate_series(1, {accounts}) g;
CREATE TABLE payment(id bigserial PRIMARY KEY, token bigint NOT NULL,
    account int NOT NULL REFERENCES account ON DELETE CASCADE, amount int NOT NULL);
CREATE INDEX ON payment(account);
CREATE TABLE journal(token bigint, amount int);
ALTER TABLE journal REPLICA IDENTITY FULL;
CREATE FUNCTION note_payment() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO public.journal VALUES (NEW.token, NEW.amount); RETURN NULL; END';
CREATE TRIGGER note_payment AFTER INSERT ON payment FOR EACH ROW EXECUTE PROCEDURE note_payment();
"""
PAYMENT = (
    "{begin}; UPDATE account SET balance = balance + {amount} WHERE id = {account};"
    " INSERT INTO payment(token, account, amount) VALUES ({token}, {account}, {amount}); COMMIT"
)
HOT_ACCOUNTS = 5
RETRY_SECONDS = 0.02


class Application:
    """with Application([old.dsn, new.dsn]) as application: ...; application.require_all_in(new)"""

    def __init__(
        self, dsns: Sequence[str], rate: float = 50, clients: int = 4, begin: str = "BEGIN"
    ) -> None:
        self.dsns = dsns
        self.begin = begin
        self.interval = clients / rate
        self.acknowledged: list[tuple[int, float, int]] = []  # token, time, and which database
        self.in_doubt: set[int] = set()
        self.failures: list[str] = []  # other than a refusal
        self._tokens = itertools.count(1)
        self._ending = threading.Event()
        self._threads = [threading.Thread(target=self._work, args=[n]) for n in range(clients)]

    def __enter__(self) -> Application:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        for thread in self._threads:
            thread.join()

    def _work(self, seed: int) -> None:
        rng = random.Random(seed)
        for place in itertools.cycle(range(len(self.dsns))):
            try:
                connection = psycopg2.connect(self.dsns[place])
            except psycopg2.OperationalError:
                connection = None
            if connection:
                connection.autocommit = True
                self._pay(connection.cursor(), place, rng)
                connection.close()
            if self._ending.wait(RETRY_SECONDS):
                return

    def _pay(self, cursor: Any, place: int, rng: random.Random) -> None:
        due = time.monotonic()
        while not self._ending.wait(max(0, due - time.monotonic())):
            due += self.interval
            token = next(self._tokens)
            account = rng.randint(1, HOT_ACCOUNTS if token % 2 else 100)
            amount = rng.randint(1, 99)
            try:
                cursor.execute(
                    PAYMENT.format(begin=self.begin, token=token, account=account, amount=amount)
                )
            except psycopg2.Error as error:
                if cursor.connection.closed:
                    self.in_doubt.add(token)
                elif error.pgcode != "25006":
                    self.failures.append(str(error))
                return
            self.acknowledged.append((token, time.monotonic(), place))

    def await_writes(self, place: int = 0, count: int = 10) -> None:
        """Until that database has taken so many more."""
        start = len(self.acknowledged)

        def has_taken() -> bool:
            return sum(write[2] == place for write in self.acknowledged[start:]) >= count

        wait_until(has_taken, f"writes to database {place}")

    def require_all_in(self, db: Database) -> None:
        """No acknowledged write is lost or doubled, and each is whole."""
        assert not self.failures, self.failures[0]
        tokens = sorted(token for (token,) in db.rows("SELECT token FROM payment"))
        acknowledged = {write[0] for write in self.acknowledged}
        assert len(tokens) == len(set(tokens)), "a write is doubled"
        assert set(tokens) - self.in_doubt == acknowledged, "a write is lost"
        assert sorted(token for (token,) in db.rows("SELECT token FROM journal")) == tokens
        totals = "SELECT sum(balance) - (SELECT sum(amount) FROM payment) FROM account"
        assert db.value(totals) == 0, "a write is there in part"
