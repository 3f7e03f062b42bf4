"""PHP's own frames. PROFD_PHPS lists other interpreters to try, with colons between them."""

import re
import socket
import struct
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, wait_until
from profiles import samples_in, user_stacks
from scripting import ScriptTests, copy_with, interpreters

DEBIAN = "/usr/bin/php"
FPM = BUILD / "php-fpm/usr/sbin" / Path(DEBIAN).resolve().name.replace("php", "php-fpm")


def request(address, script):
    """One FastCGI request. Returns all that comes back."""
    pairs = {b"REQUEST_METHOD": b"GET", b"SCRIPT_FILENAME": bytes(script)}
    parameters = b"".join(
        struct.pack(">II", len(k) | 1 << 31, len(v) | 1 << 31) + k + v for k, v in pairs.items()
    )
    with socket.socket(socket.AF_UNIX) as server:
        server.settimeout(60)
        server.connect(str(address))
        for kind, body in (1, struct.pack(">H6x", 1)), (4, parameters), (4, b""), (5, b""):
            server.sendall(struct.pack(">BBHH2x", 1, kind, 1, len(body)) + body)
        return server.makefile("rb").read()


class TestPHP(ScriptTests):
    script = PROGRAMS / "scenes.php"
    language = "PHP"
    loop = "execute_ex"
    top = ("{main}",)
    sorter = ("usort",)
    own_scenes = ["generators", "fibers"]

    @pytest.fixture(scope="class", params=interpreters("PROFD_PHPS", DEBIAN))
    def interpreter(self, request):
        return request.param

    def test_methods_have_the_class_that_defines_them(self, scenes):
        chain = self.chain_to(scenes, "class@anonymous::draw")
        assert chain[:4] == ("{main}", "names", "Shape::make", "Shape::área") and len(chain) == 6
        assert re.fullmatch(r"Shape::{closure}|{closure:Shape::área\(\):\d+}", chain[4])

    def test_generators_and_fibers(self, scenes):
        assert self.chain_to(scenes, "produce") == ("{main}", "generators", "produce")
        assert self.chain_to(scenes, "in_fiber")[-1:] == ("in_fiber",)

    @pytest.mark.parametrize("mode", ["tracing", "function"])
    def test_code_from_the_jit_has_whole_stacks(self, record, scratch, interpreter, mode):
        settings = ["enable_cli=1", "jit_buffer_size=16M", f"jit={mode}", "file_update_protection=0"]
        flags = [f"-dopcache.{setting}" for setting in settings]
        assert_on = scratch / "check.php"
        assert_on.write_text("<?php opcache_get_status()['jit']['on'] or exit(1);")
        flags.append(f"-dauto_prepend_file={assert_on}")
        source = record(interpreter, *flags, self.script, "warm_up", "split", "callback")
        self.check_split(source)
        self.check_callback(source)

    @pytest.mark.parametrize("opcache", [False, True])
    def test_the_workers_of_fpm_name_each_request(self, spawn, daemon, scratch, opcache):
        log = scratch / "log"
        log.touch()
        pool = f"[www]\nlisten={scratch}/socket\npm=static\npm.max_children=2\n"
        (scratch / "fpm.conf").write_text(f"[global]\nerror_log={log}\n{pool}")
        for name in "abcd":
            inner = f"function in_{name}() {{ for ($i = 0; $i < 4000000; $i++); }}"
            outer = f"function of_{name}() {{ in_{name}(); }}"
            (scratch / f"{name}.php").write_text(f"<?php {inner} {outer} of_{name}(); echo 'served';")
        flags = ["-dzend_extension=opcache", "-dopcache.file_update_protection=0"] * opcache
        master = spawn(FPM, "-nFR", "-y", scratch / "fpm.conf", *flags)
        wait_until(lambda: "ready to handle" in log.read_text(), "FPM")
        session = daemon.attach(master.pid)
        for name in "abcd" * 5:
            assert b"served" in request(scratch / "socket", scratch / f"{name}.php")
        source = daemon.detach(session)
        master.process.terminate()
        master.finish()
        stacks = [stack for stack in user_stacks(source, "--runtime-only") if len(stack) > 2]
        assert set(stacks) == {("{main}", f"of_{name}", f"in_{name}") for name in "abcd"}
        samples = [samples_in(source, f"in_{name}") for name in "abcd"]
        assert min(samples) > 0.4 * max(samples)

    def test_an_unknown_version_shows_native_frames_and_says_so(self, record, scratch):
        known = re.search(rb"API20\d{6},NTS", Path(DEBIAN).read_bytes())[0]
        program = copy_with(DEBIAN, scratch / "php9", known, b"API20990101,NTS")
        self.check_unknown(record(program, "-n", self.script, "callback"), "PHP of this version")
