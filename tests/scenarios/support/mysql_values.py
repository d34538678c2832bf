"""Seeded columns of every MySQL type, their values, and the text that SELECT makes one expect."""

import datetime
import json
import random
import struct
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

WIDE_TEXT = "aZ 9~\\'\"\t\n%_éßŁЖאΩ€中文日本語ｱ한국😀"
INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
SHAPES = (
    "POINT({} {})",
    "LINESTRING(0 0, {} {})",
    "POLYGON((0 0, 1 0, {} {}, 0 0))",
    "GEOMETRYCOLLECTION(POINT({} {}), LINESTRING(0 0, 1 1))",
)


@dataclass
class Column:
    type: str
    literal: Callable[[], str]
    expect: Callable[[bytes], object] = bytes.decode
    selected: str = "{}"
    seen: Callable[[object], object] = lambda value: value


def as_bytea(value):
    return "\\x" + value.hex()


def as_float32(value):
    return struct.pack("f", float(value) + 0.0)  # Python reads JSON's -0 as 0


def trimmed(value):
    text = value.decode()
    return text.rstrip("0").rstrip(".") if "." in text else text


def text_literal(text, charset="utf8mb4"):
    return f"CONVERT(_utf8mb4 x'{text.encode().hex()}' USING {charset})"


class Columns:
    def __init__(self, seed, kind, charsets, insertable):
        """Without insertable, there are also values that their own text cannot bring back."""
        self.insertable = insertable
        self.random = random.Random(seed)
        self.kind = kind
        self.charsets = charsets

    def every(self):
        makers = [self.numbers, self.times, self.labels, self.strings, self.others]
        columns = [column for make in makers for column in make()]
        self.random.shuffle(columns)
        return columns

    def between(self, least, most):
        """The ends are as likely as all the rest."""
        choices = [least, most, max(least, 0), max(least, -1)]
        return self.random.choice(choices + [self.random.randint(least, most) for _ in choices])

    def digits(self, most):
        count = self.between(0, most)
        alphabet = self.random.choice(["0123456789", "9", "00001"])
        return "".join(self.random.choices(alphabet, k=count))

    def real(self, exponent):
        ends = ["0", "-0e0", "1e23", "1e15", "1e14", "1e-15", "1e-16", "123456789012345678e0"]
        fresh = f"{self.random.uniform(-9, 9)!r:.{self.between(4, 20)}}"
        return self.random.choice([*ends, *[f"{fresh}e{self.between(-exponent, exponent)}"] * 12])

    def decimal(self):
        precision = self.between(1, 65)
        scale = self.between(0, min(precision, 30))
        fill = self.random.choice(["", "", " zerofill"])

        def literal():
            sign = "" if fill else self.random.choice(["", "-"])
            return f"'{sign}0{self.digits(precision - scale)}.{self.digits(scale)}0'"

        def exactly(value):
            return Decimal(value).as_tuple()

        kind = f"decimal({precision},{scale}){fill}"
        return Column(kind, literal, lambda value: exactly(value.decode()), seen=exactly)

    def integer(self, name, suffix):
        bits = INTEGER_BITS[name]
        ends = (0, 2**bits - 1) if suffix else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        return Column(name + suffix, lambda: str(self.between(*ends)), int)

    def bit(self, bits):
        return Column(
            f"bit({bits})",
            lambda: f"b'{self.between(0, 2**bits - 1):b}'",
            lambda value: f"{int.from_bytes(value, 'big'):0{bits}b}",
        )

    def numbers(self):
        for name in INTEGER_BITS:
            yield from (self.integer(name, suffix) for suffix in ("", " unsigned", " zerofill"))
        yield from (self.decimal() for _ in range(8))
        yield from (self.bit(bits) for bits in (1, 8, 64, self.between(2, 63)))
        yield Column("float", lambda: self.real(37), as_float32, "{} * 1e0", as_float32)
        yield Column("double", lambda: self.real(307), float, seen=float)
        yield Column("double(12,3)", lambda: self.real(5), float, "{} * 1e0", float)
        yield Column("year", lambda: str(self.random.choice([0, self.between(1901, 2155)])), int)

    def day(self):
        parts = self.between(0, 9999), self.between(0, 12), self.between(0, 28)
        return self.random.choice(["0000-00-00", *["{:04}-{:02}-{:02}".format(*parts)] * 5])

    def clock(self, hours, scale):
        whole = f"{self.between(0, hours):02}:{self.between(0, 59):02}:{self.between(0, 59):02}"
        return f"{whole}.{self.digits(scale)}0"

    def instant(self, scale):
        moment = datetime.datetime.fromtimestamp(self.between(1, 2**31 - 1), datetime.UTC)
        return self.random.choice(["0", *[f"'{moment:%F %T}.{self.digits(scale)}0'"] * 5])

    def fractional(self, scale):
        def duration():
            return f"'{self.random.choice(['', '-'])}{self.clock(837, scale)}'"

        yield Column(f"time({scale})", duration, trimmed)
        yield Column(
            f"datetime({scale})", lambda: f"'{self.day()} {self.clock(23, scale)}'", trimmed
        )
        yield Column(
            f"timestamp({scale}) NULL", lambda: self.instant(scale), lambda x: trimmed(x) + "+00"
        )

    def times(self):
        yield Column("date", lambda: f"'{self.day()}'")
        for scale in range(7):
            yield from self.fractional(scale)

    def labelled(self, kind, count, charset):
        labels = ", ".join(f"'é {number}''\\\\'" for number in range(count))
        ends = (int(self.insertable), count) if kind == "enum" else (0, 2**count - 1)
        return Column(f"{kind}({labels}) CHARSET {charset}", lambda: str(self.between(*ends)))

    def labels(self):
        yield self.labelled("enum", 3, "latin1")
        yield self.labelled("enum", 300, "utf8mb4")
        yield self.labelled("set", 64, "utf8mb4")
        yield self.labelled("set", self.between(1, 63), "cp850")

    def text(self, most):
        return "".join(self.random.choices(WIDE_TEXT + "\0", k=self.between(0, most)))

    def string(self, kind, most, charset):
        return Column(f"{kind} CHARSET {charset}", lambda: text_literal(self.text(most), charset))

    def binary(self, kind, most):
        def literal():
            data = self.random.randbytes(self.between(0, most))
            return f"x'{data[: self.between(0, len(data))].ljust(len(data), bytes(1)).hex()}'"

        return Column(kind, literal, as_bytea)

    def strings(self):
        for charset in self.charsets:
            yield self.string(self.random.choice(["char(9)", "varchar(9)", "text"]), 9, charset)
        for kind in ("char(255)", "varchar(70)", "tinytext", "mediumtext", "longtext"):
            yield self.string(kind, 60, "utf8mb4")
        yield Column("char(3) CHARSET latin1", lambda: f"x'{self.random.randbytes(3).hex()}'")
        for kind in ("varbinary(300)", "tinyblob", "blob", "mediumblob", "longblob"):
            yield self.binary(kind, 255)
        yield from (self.binary(f"binary({length})", length) for length in (4, 16, 40))

    def document(self, depth=0):
        """As SQL, so that it can hold what JSON text cannot."""
        scalars = [
            lambda: str(self.between(-(2**63), 2**64 - 1) >> self.between(0, 63)),
            lambda: f"{self.real(307)} * 1e0",
            lambda: f"{self.real(20)} * 1e0",
            lambda: f"{self.digits(3 if self.insertable else 20)}0.{self.digits(10)}1",
            lambda: self.random.choice(["NULL", "TRUE", "FALSE"]),
            lambda: text_literal(self.text(20)),
            lambda: f"REPEAT('x', {self.random.choice([127, 128, 20000, 70000])})",
            lambda: f"x'{self.random.randbytes(self.random.choice([0, 1, 2, 57, 130])).hex()}'",
            lambda: f"CAST('2024-02-29 {self.clock(23, 6)}' AS DATETIME(6))",
            lambda: f"CAST('-{self.clock(837, 6)}' AS TIME(6))",
            lambda: "DATE '1000-12-31'",
        ]
        if depth > 0 and (depth > 2 or self.random.random() < 0.7):
            return self.random.choice(scalars)()
        members = [self.document(depth + 1) for _ in range(self.between(0, 6))]
        if self.random.random() < 0.5:
            return f"JSON_ARRAY({', '.join(members)})"
        return f"JSON_OBJECT({', '.join(f'{text_literal(self.text(4))}, {x}' for x in members)})"

    def address(self):
        groups = [self.random.choice([0, 0, 0xFFFF, self.between(0, 0xFFFF)]) for _ in range(8)]
        zeros = self.random.choice([0, 0, 5, 6])
        return "'" + ":".join(f"{group:x}" for group in [0] * zeros + groups[zeros:]) + "'"

    def others(self):
        def shape():
            text = self.random.choice(SHAPES).format(self.random.random(), self.between(2, 80))
            return f"ST_GeomFromText('{text}', {self.random.choice([0, 4326])})"

        yield Column("geometry", shape, as_bytea)
        if self.kind == "mysql":
            yield from (Column("json", self.document) for _ in range(4))
            yield Column("json", lambda: f"JSON_EXTRACT(JSON_ARRAY({self.document(3)}), '$[0]')")
            yield Column("vector(3)", lambda: "STRING_TO_VECTOR('[1.5, -2, 0]')", as_bytea)
            return
        yield Column("json", lambda: text_literal(json.dumps({self.text(5): [1.5, None]})))
        yield Column("uuid", lambda: f"'{uuid.UUID(int=self.between(0, 2**128 - 1), version=4)}'")
        yield Column("uuid", lambda: f"'{uuid.UUID(int=self.between(0, 2**128 - 1), version=1)}'")
        yield Column("inet4", lambda: f"INET_NTOA({self.between(0, 2**32 - 1)})")
        yield from (Column("inet6", self.address) for _ in range(3))
        for kind in ("varchar(255) COMPRESSED", "text COMPRESSED"):
            yield Column(kind, lambda: text_literal(self.text(3) * self.between(0, 80)))
        yield Column(
            "blob COMPRESSED", lambda: f"REPEAT(x'00ff', {self.between(0, 900)})", as_bytea
        )
        yield Column("text CHARSET utf16 COLLATE uca1400_ai_ci", lambda: text_literal(self.text(9)))
