"""Perl's own frames. PROFD_PERLS lists other interpreters to try, with colons between them."""

import re

import pytest
from harness import PROGRAMS, run, view
from runtimes import chains_to, in_order
from scripting import ScriptTests, copy_with, interpreters

DEBIAN = "/usr/bin/perl"


class TestPerl(ScriptTests):
    script = PROGRAMS / "scenes.pl"
    language = "Perl"
    loop = "Perl_runops_standard"
    prefix = "main::"
    top = ("(top level)",)
    sorter = ()
    own_scenes = ["threads", "nested"]

    @pytest.fixture(scope="class", params=interpreters("PROFD_PERLS", DEBIAN))
    def interpreter(self, request):
        return request.param

    def test_subs_have_the_package_that_defines_them(self, scenes):
        inner = [f"Drawing::Shape::{name}" for name in ("make", "area", "__ANON__")]
        *subs, string_eval = self.chain_to(scenes, "Drawing::Shape::draw")[1:-1]
        assert subs == ["main::names", *inner]
        # Its file is added if a sample happens to land in another of the script's evals.
        assert re.fullmatch(r"\(eval\)( \[\(eval \d+\)\])?", string_eval)

    def test_a_thread_has_its_own_chain(self, scenes):
        assert self.chain_to(scenes, "main::in_thread") == ("main::in_thread",)

    def test_an_eval_in_a_callback_leaves_the_frames_in_order(self, scenes):
        frames = [
            "main::nested",
            "Perl_call_sv",
            "Drawing::Shape::FETCH",
            "Perl_sortsv_flags",
            "(sort block)",
        ]
        (stack,) = chains_to(scenes, "main::in_block")
        assert in_order(stack, "perl_run", "(top level)", *frames) and self.loop not in stack, stack

    def test_modules_that_are_being_loaded_have_their_own_files(self, record, scratch, interpreter):
        (scratch / "Outer.pm").write_text("package Outer;\n\nuse Inner;\n1;\n")
        (scratch / "Inner.pm").write_text(
            "package Inner; sub busy { 1 while (times)[0] < 0.3 }\nbusy();\n1;\n"
        )
        source = record(interpreter, "-I", scratch, "-e", "use Outer")
        rows = view(source, "lines", "--runtime-only", "--focus", "busy$")
        assert {(row["function"], row["file"].split("/")[-1], row["line"]) for row in rows} == {
            ("main::BEGIN", "-e", 1),
            ("(top level)", "Outer.pm", 3),
            ("Outer::BEGIN", "Outer.pm", 3),
            ("(top level)", "Inner.pm", 2),
            ("Inner::busy", "Inner.pm", 1),
        }

    def test_an_unknown_build_shows_native_frames_and_says_so(self, record, scratch):
        program = copy_with(DEBIAN, scratch / "perl", b"PL_interp_size\0", b"PL_interp_sizf\0")
        version = run(DEBIAN, "-e", "printf '5.%d', $^V->{version}[1]").stdout
        self.check_unknown(record(program, self.script, "callback"), f"Perl {version} as it is configured")
