"""A database with values to hide, for the tests of --exclude-column and --mask."""

import hmac
import re
import sqlite3
import subprocess
from contextlib import closing

KEY = "a key of more than sixteen bytes"
WITH_KEY = ("--mask-key", KEY)

# Every hidden value has this word in it.
SECRET = "zzsecret"
SCHEMA = f"""
    CREATE TABLE person (email text PRIMARY KEY, name text, ssn text DEFAULT '{SECRET} default',
        phone varchar(40), born date, note text);
    CREATE TABLE visit (id int PRIMARY KEY, email varchar(40) REFERENCES person, amount int);
    INSERT INTO person SELECT '{SECRET}' || n || '@example.com', 'name ' || n, '{SECRET} ssn',
        '{SECRET} phone', '1987-06-05', 'note' FROM generate_series(1, 5) n;
    INSERT INTO visit SELECT n, '{SECRET}' || n || '@example.com', n FROM generate_series(1, 3) n"""
RULES = (
    *("--exclude-column", "public.person.ssn"),
    *("--mask", "*.email=hash"),
    *("--mask", "person.phone=text:hidden"),
    *("--mask", "public.person.born=null"),
)
WORK = (
    f"INSERT INTO person VALUES ('{SECRET}6', 'six', DEFAULT, NULL, '1987-06-05', 'new')",
    f"UPDATE person SET email = '{SECRET}44', ssn = '{SECRET} 4' WHERE name = 'name 4'",
    "UPDATE person SET note = 'changed' WHERE name = 'name 1'",
    "DELETE FROM person WHERE name = 'name 5'",
    f"INSERT INTO visit VALUES (4, '{SECRET}6', 4), (5, NULL, 5)",
)


def hashed(value, key=KEY):
    if value is None:
        return None
    return hmac.new(key.encode(), str(value).encode(), "sha256").hexdigest()


def require_hidden(*texts):
    for text in texts:
        assert SECRET not in text and "1987-06" not in text


def everything_in(target):
    """A dump of a PostgreSQL or SQLite target with walcap's own tables, whose hex is decoded."""
    if target.engine == "sqlite":
        with closing(sqlite3.connect(target.uri.removeprefix("sqlite:"))) as connection:
            text = "\n".join(connection.iterdump())
    else:
        text = subprocess.check_output(["pg_dump", target.uri], text=True)
    packed = re.findall(r"(?:[0-9a-f]{2}){20,}", text)
    return text + "".join(bytes.fromhex(each).decode("latin1") for each in packed)


def require_masked(db, target, key=KEY):
    """That the target has SCHEMA's rows under RULES."""
    people = db.rows("SELECT email, name, phone, note FROM person")
    assert set(target.dump("person")) == {
        (hashed(email, key), name, phone and "hidden", None, note)
        for email, name, phone, note in people
    }
    assert set(target.dump("visit")) == {
        (number, hashed(email, key), amount)
        for number, email, amount in db.rows("SELECT * FROM visit")
    }


def each(flag, values):
    """The flag once for each of the values, which have blanks between them."""
    return [f"--{flag}={value}" for value in values.split()]
