"""Random input text for each built-in type. The server sorts out what it does not accept."""

import random
import struct
import uuid

CHARACTERS = "abcXYZ019_ \t\n\r\v\f\b\x01\x1f\x7f\"\"''\\\\,,;:(){}[]<>=&|!é雪🙂"


class Literals(random.Random):
    """Each method without arguments makes one literal, for a server of version `major`."""

    def __init__(self, seed, major):
        super().__init__(seed)
        self.major = major

    def one_of(self, *choices):
        """Picks a string, or a function to call."""
        choice = self.choice(choices)
        return choice() if callable(choice) else choice

    def maybe(self, choice):
        return self.one_of("", choice)

    def several(self, make, separator=",", least=0, most=4):
        return separator.join(make() for _ in range(self.randint(least, most)))

    def digits(self, most):
        alphabet = self.choice(["0123456789", "0123456789", "0001", "9"])
        return "".join(self.choices(alphabet, k=self.randint(1, most)))

    def unsigned(self, bits):
        near_a_power = 10 ** self.randrange(20) - self.randrange(2)
        number = self.choice([0, -1, near_a_power, *[self.getrandbits(self.randint(1, bits))] * 5])
        return number % 2**bits

    def signed(self, bits):
        number = self.unsigned(bits - 1)
        return self.choice([number, -number - 1])

    def text(self):
        if self.random() < 0.2:
            return self.choice(["", "NULL", "null", "empty", "plain", " "])
        alphabet = self.choice([CHARACTERS, CHARACTERS + "m" * 400])
        return "".join(self.choices(alphabet, k=self.randint(1, self.choice([2, 9, 40, 160]))))

    def char(self):
        high = f"\\{self.randrange(128, 256):o}" if self.major >= 15 else "z"
        return self.one_of("", high, chr(self.randrange(1, 128)))

    def bytea(self):
        return "\\x" + self.randbytes(self.choice([0, 1, 5, 16, 33, 200])).hex()

    def bits(self):
        return self.several(lambda: self.choice("01"), "", most=40)

    # Numbers

    def decimal(self):
        exponent = self.one_of("", "", f"e{self.randint(-9, 9)}", f"e{self.randint(-300, 300)}")
        return self.maybe("-") + self.digits(22) + self.maybe("." + self.digits(22)) + exponent

    def numeric(self):
        return self.one_of(*[self.decimal] * 12, "0", "0.00", "NaN", "Infinity", "-Infinity")

    def floating(self, layout, digits):
        """Before 12 the server has no shortest form, so those get numbers that it prints whole."""
        short = f"{self.maybe('-')}{self.digits(digits)}e{self.randint(-20, 0)}"
        if self.major < 12:
            return short
        any_bits = repr(struct.unpack(layout, self.randbytes(struct.calcsize(layout)))[0])
        return self.one_of(short, any_bits, str(self.signed(64)))

    def float4(self):
        return self.one_of(*[self.floating("f", 6)] * 12, "NaN", "Infinity", "-Infinity", "-0")

    def float8(self):
        return self.one_of(*[self.floating("d", 15)] * 12, "NaN", "Infinity", "-Infinity", "-0")

    def shape(self, pattern):
        return "".join(self.floating("d", 15) if c == "#" else c for c in pattern)

    def points(self):
        return self.several(lambda: self.shape("(#,#)"), least=1)

    # Dates and times

    def day(self, last_year):
        year = self.choice([1, 100, 1900, 2000, 2024, 4713, 9999, 10000, last_year])
        year = self.choice([year, self.randint(1, year)])
        month_day = f"{self.randint(1, 12)}-{self.randint(1, 31)}"
        return (
            f"{year:04}-{self.one_of(month_day, month_day, '1-1', '2-28', '2-29', '3-1', '12-31')}"
        )

    def time(self):
        clock = f"{self.randrange(24)}:{self.randrange(60):02}:{self.randrange(60):02}"
        return self.one_of(clock, *[f"{clock}.{self.digits(6)}"] * 4, "00:00", "24:00")

    def timetz(self):
        minutes, seconds = (self.choice([0, self.randrange(60)]) for _ in range(2))
        return f"{self.time()}{self.choice('+-')}{self.randrange(16)}:{minutes:02}:{seconds:02}"

    def dated(self, text):
        return self.one_of(*[text] * 10, *[text + " BC"] * 4, "infinity", "-infinity")

    def date(self):
        return self.dated(self.day(5874897))

    def timestamp(self):
        return self.dated(f"{self.day(294276)} {self.timetz()}")

    def interval(self):
        units = {"years": 20, "months": 6, "days": 32, "hours": 30, "seconds": 9, "us": 24}
        parts = (
            f"{self.choice([1, -1, self.signed(bits), self.signed(bits)])} {unit}"
            for unit, bits in units.items()
            if self.random() < 0.4
        )
        return self.one_of(*[" ".join(parts) or "0"] * 16, "infinity", "-infinity")

    def abstime(self):
        moment = f"{self.randint(1902, 2037)}-{self.randint(1, 12)}-28 {self.timetz()}"
        return self.one_of(*[moment] * 6, "infinity", "-infinity", "invalid")

    # Addresses and identifiers

    def inet(self):
        v4 = self.several(lambda: str(self.unsigned(8)), ".", 4, 4)
        v6 = self.several(lambda: f"{self.choice([0, self.unsigned(16)]):x}", ":", 8, 8)
        address = self.one_of(v4, v4, v6, v6, f"::{v4}", f"::ffff:{v4}", "::", "::1", "::2", "1::")
        return address + self.maybe(f"/{self.randint(0, 128 if ':' in address else 32)}")

    def cidr(self):
        return self.one_of(self.inet, f"{self.randrange(256)}.0.0.0/8", "10.1/16", "fe80::/10")

    def uuid(self):
        return str(uuid.UUID(bytes=self.randbytes(16)))

    def snapshot(self):
        xids = sorted(self.unsigned(50) + 3 for _ in range(self.randint(2, 6)))
        return f"{xids[0]}:{xids[-1] + 1}:{','.join(map(str, xids[1:-1]))}"

    # Documents

    def json_string(self):
        escaped = (f"\\u{ord(c):04x}" if c < " " or c in '"\\' else c for c in self.text())
        return '"' + "".join(escaped) + '"'

    def json(self, depth=3):
        scalars = [self.json_string, self.json_number, self.choice(["true", "false", "null"])]
        if depth == 0:
            return self.one_of(*scalars)
        # Every 32nd entry of a container is stored differently.
        most, depth = self.choice([(4, depth - 1)] * 5 + [(70, 0)])

        def member():
            return f"{self.json_string()}:{self.json(depth)}"

        return self.one_of(
            self.choice(scalars),
            lambda: f"[{self.several(lambda: self.json(depth), most=most)}]",
            lambda: f"{{{self.several(member, most=most)}}}",
        )

    def json_number(self):
        return f"{self.signed(70)}{self.maybe('.' + self.digits(9))}{self.maybe('e-7')}"

    def xml(self):
        def attribute(name, *values):
            quote, space = self.choice("'\""), self.one_of("", "", " \n")
            return f" {space}{name}{space}={space}{quote}{self.choice(values)}{quote}"

        declaration = (
            f"<?xml{attribute('version', '1.0', '1.0', '1.1')}"
            f"{self.maybe(attribute('encoding', 'UTF-8', 'latin1'))}"
            f"{self.maybe(attribute('standalone', 'yes', 'no'))}{self.maybe(' ')}?>"
        )
        start = self.one_of("", '<?xml-stylesheet href="a"?>', *[declaration] * 4)
        return start + self.one_of("", "\n", "\n\n") + self.one_of("", "text", '<a b="c">é</a>')

    # Text search

    def lexeme(self):
        return "'" + (self.text() or "x").replace("\\", "\\\\").replace("'", "''") + "'"

    def tsvector(self):
        def position():
            return f"{self.unsigned(14) or 1}{self.choice(['', 'A', 'B', 'C'])}"

        return self.several(
            lambda: self.lexeme() + self.maybe(":" + self.several(position, least=1)), " "
        )

    def boolean_query(self, operand, operators, depth=4):
        if depth == 0 or self.random() < 0.2:
            return operand()
        left, right = (self.boolean_query(operand, operators, depth - 1) for _ in range(2))
        return self.one_of(f"!({left})", *[f"({left}) {self.choice(operators)} ({right})"] * 3)

    def tsquery(self):
        def operand():
            marks = "".join(self.sample("*ABCD", self.randint(1, 5)))
            return self.lexeme() + self.maybe(":" + marks)

        operators = ["&", "|"] + (["<->", "<0>", "<16384>"] if self.major >= 9.6 else [])
        return self.one_of("", *[self.boolean_query(operand, operators)] * 15)

    # JSON paths

    def path_step(self, depth):
        def level():
            return self.one_of("last", "0", "3")

        def subscript():
            return self.several(lambda: self.one_of("last", self.path_value(depth)), " to ", 1, 2)

        methods = ["type()", "size()", "abs()", "floor()", "ceiling()", "double()", "keyvalue()"]
        if self.major >= 13:
            methods += ["datetime()", 'datetime("HH24")']
        if self.major >= 17:
            methods += ["bigint()", "boolean()", "date()", "integer()", "number()", "string()"]
            methods += ["decimal()", "decimal(5)", "decimal(5,-2)", "time()", "time_tz(1)"]
            methods += ["timestamp(6)", "timestamp_tz()"]
        if self.major >= 19:
            methods += ["lower()", "upper()", "initcap()", "ltrim()", 'ltrim("a")', "rtrim()"]
            methods += ['rtrim("b")', "btrim()", 'btrim("é")', 'replace("a","")']
            methods += ['split_part(",",2)', 'split_part("ab",-1)']
        return self.one_of(
            *[f".{self.choice(methods)}"] * 4,
            self.choice([".*", "[*]", ".**", ".key"]),
            lambda: f".{self.json_string()}",
            lambda: f".**{{{self.several(level, ' to ', 1, 2)}}}",
            lambda: f"[{self.several(subscript, ',', 1, 2)}]",
            lambda: f"?({self.one_of('@ > 1', self.path_predicate(depth))})",
        )

    def path_value(self, depth):
        atom = self.one_of("$", "$", "$v", "null", "true", "false", "1.50", "-7", self.json_string)
        if depth == 0:
            return atom
        depth -= 1
        start = self.one_of(
            atom,
            lambda: self.choice("+-") + self.path_value(depth),
            lambda: f"{self.path_value(depth)} {self.choice('+-*/%')} {self.path_value(depth)}",
            lambda: self.path_predicate(depth),
        )
        return f"({start}){self.several(lambda: self.path_step(depth), '', most=2)}"

    def path_predicate(self, depth):
        value = self.path_value(depth)
        flags = self.maybe(f' flag "{self.one_of("i", "s", "m", "xq", "qi", "smi")}"')
        comparison = self.choice(["==", "!=", "<", "<=", ">", ">="])
        simple = self.one_of(
            lambda: f"{value} {comparison} {self.path_value(depth)}",
            f"exists({value})",
            f'{value} starts with "a"',
            f'{value} like_regex "^a\\\\d"{flags}',
        )
        if depth == 0:
            return simple
        other = self.path_predicate(depth - 1)
        joined = f"({other}) {self.one_of('&&', '||')} ({simple})"
        return self.one_of(simple, joined, joined, f"!({other})", f"({other}) is unknown")

    def jsonpath(self):
        make = self.choice([self.path_value, self.path_predicate])
        return self.one_of("", "lax ", "strict ") + make(self.randint(0, 2))
