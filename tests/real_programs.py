"""Work for Debian's own programs, shared by the tests and the benchmarks. Each takes a few seconds."""

from harness import PROGRAMS

PYTHON = """
import json, re, zlib
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
rows = [{"id": i, "name": f"row {i}", "tags": list(range(i % 9))} for i in range(20000)]
for _ in range(12):
    text = json.dumps(rows)
    zlib.compress(text.encode())
    re.findall(r"row (\\d+)", text)
    sorted(json.loads(text), key=lambda row: row["name"])
    fib(28)
"""

SQL = """
CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900000)
SELECT i, i * 7919 % 10007 AS k, printf('%08x', i * 2654435761 % 4294967296) AS s FROM n;
CREATE INDEX by_s ON t(s);
SELECT count(*) FROM (SELECT k, group_concat(s) FROM t GROUP BY k);
SELECT count(*) FROM t a JOIN t b ON a.s = b.s WHERE a.s LIKE '%a%';
"""

SHELL_LOOP = "i=0; while [ $i -lt 1500 ]; do /bin/true; i=$((i + 1)); done"

COMMANDS = {
    "clang++": ["/usr/bin/clang++", "-O2", "-c", "-o", "/dev/null", PROGRAMS / "templates.cpp"],
    "python3": ["/usr/bin/python3", "-c", PYTHON],
    "sqlite3": ["/usr/bin/sqlite3", ":memory:", SQL],
    "1,500 short processes": ["/bin/sh", "-c", SHELL_LOOP],
}
