"""Work for Debian's own programs, shared by the tests and the benchmarks. Each takes a few seconds."""

import shutil

from harness import BUILD, NOBODY, PROGRAMS, run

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

# These do some of that work for each line of ENDLESS_AGAIN that they read, and answer with a line.
ENDLESS = {
    "python3": ["/usr/bin/python3", "-uc", PYTHON.replace("range(12)", "iter(input, None)") + "    print()"],
    "sqlite3": ["/usr/bin/sqlite3", ":memory:"],
}
ENDLESS_AGAIN = {
    "python3": "again",
    "sqlite3": " ".join(SQL.replace("900000", "90000").split()).replace(
        "; SELECT count(*) FROM (", "; CREATE TABLE u AS SELECT count(*) FROM ("
    )
    + " DROP TABLE t; DROP TABLE u;",
}


REDIS = """
"$1/redis-server" --port 0 --unixsocket "$1/redis.sock" --save "" --dir "$1" > /dev/null &
until redis-cli -s "$1/redis.sock" ping > /dev/null 2>&1; do kill -0 $!; done
redis-benchmark -s "$1/redis.sock" -n 150000 -P 8 -r 10000 -t set,get,lpush,sadd,zadd,lrange_100 > /dev/null
redis-cli -s "$1/redis.sock" shutdown nosave
wait
"""

POSTGRES = """
"$1/pg_ctl" -D data -s -w -l log -o "-h '' -k $PWD -c fsync=off" start
"$1/pgbench" -h "$PWD" -i -q -s 2 postgres 2> /dev/null
"$1/pgbench" -h "$PWD" -c 4 -t 1500 postgres > /dev/null 2>&1
"$1/pg_ctl" -D data -s -w stop
"""

OPENSSL = """
for what in "sha256 rsa2048 ecdsap256" "-evp aes-128-gcm" "-evp chacha20-poly1305"; do
    openssl speed -seconds 1 -bytes 8192 $what > /dev/null 2>&1
done
"""


def link_redis(folder):
    # Debian's redis-server is this symlink. Its own package would start a service.
    (folder / "redis-server").symlink_to("/usr/bin/redis-check-rdb")
    return folder / "redis-server"


def redis(folder):
    link_redis(folder)
    return "redis-server", ["sh", "-ec", REDIS, "sh", folder]


def make_cluster(folder):
    """Makes `folder`/data. Returns the words that run a command there as its owner, and PostgreSQL's bin."""
    # It refuses to run as root, and nobody else may be able to reach the build folder.
    shutil.copytree(
        BUILD / "postgresql/usr",
        folder / "usr",
        ignore=shutil.ignore_patterns("bitcode", "locale", "doc", "man"),
    )
    (tools,) = folder.glob("usr/lib/postgresql/*/bin")
    run("chown", "-R", f"{NOBODY}:{NOBODY}", folder)
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "env", "-i", "-C", folder]
    run(*user, tools / "initdb", "--no-sync", "--no-locale", "-A", "trust", "data")
    return user, tools


def postgres(folder):
    user, tools = make_cluster(folder)
    return "postgres", [*user, "/bin/sh", "-ec", POSTGRES, "sh", tools]


def openssl(folder):
    return "openssl", ["sh", "-ec", OPENSSL]


def rustc(folder):
    return "rustc", [
        "/usr/bin/rustc",
        "-O",
        "--emit=obj",
        "-o",
        folder / "out.o",
        PROGRAMS / "collections.rs",
    ]


def gofmt(folder):
    sources = [
        f"/usr/lib/go/src/{name}" for name in ("runtime", "net", "syscall", "cmd/compile/internal/ssa")
    ]
    return "gofmt", ["sh", "-c", '/usr/bin/gofmt -l "$@" > /dev/null 2>&1; true', "sh", *sources]


# Each takes an empty folder, and returns the name of the processes to look at, and a command.
SERVERS_AND_TOOLS = {
    "redis-server": redis,
    "PostgreSQL": postgres,
    "openssl speed": openssl,
    "rustc": rustc,
    "gofmt": gofmt,
}
