"""Ruby's own frames. PROFD_RUBIES lists other interpreters to try, with colons between them."""

import pytest
from harness import PROGRAMS, run
from scripting import ScriptTests, interpreters

RUBIES = interpreters("PROFD_RUBIES", "/usr/bin/ruby")
# Debian 13's was built without it, and so was conda-forge's 3.2.
WITH_YJIT = [ruby for ruby in RUBIES if run(ruby, "-e", "print defined?(RubyVM::YJIT)").stdout]


class TestRuby(ScriptTests):
    script = PROGRAMS / "scenes.rb"
    language = "Ruby"
    loop = "rb_vm_exec"
    prefix = "Object#"
    top = ("<main>",)
    sorter = ("Array#sort", "block in Object#callback")
    own_scenes = ["threads", "fibers"]

    @pytest.fixture(scope="class", params=RUBIES)
    def interpreter(self, request):
        return request.param

    def test_methods_and_blocks_have_the_class_that_defines_them(self, scenes):
        assert self.chain_to(scenes, "Drawing::Outline#draw")[2:-1] == (
            "Drawing::Shape.make",
            "Drawing::Shape#área",
            "Drawing::Shape#twice",
            "block in Drawing::Shape#área",
            "Drawing::Shape#twice",
            "block (2 levels) in Drawing::Shape#área",
        )

    @pytest.mark.parametrize("kind", ["thread", "fiber"])
    def test_threads_and_fibers_have_their_own_chains(self, scenes, kind):
        assert self.chain_to(scenes, f"Object#in_{kind}")[-2:] == (
            f"block in Object#{kind}s",
            f"Object#in_{kind}",
        )

    @pytest.mark.parametrize("ruby", WITH_YJIT)
    def test_code_from_yjit_has_whole_stacks(self, record, scratch, ruby):
        (scratch / "check.rb").write_text("RubyVM::YJIT.enabled? or abort")
        flags = ["--yjit", "--yjit-call-threshold=1", "--yjit-exec-mem-size=8", "-r", scratch / "check.rb"]
        source = record(ruby, *flags, self.script, "warm_up", "split", "callback")
        self.check_split(source)
        self.check_callback(source)

    test_code_from_yjit_has_whole_stacks.__test__ = bool(WITH_YJIT)

    def test_an_unknown_version_shows_native_frames_and_says_so(self, record, build):
        self.check_unknown(record(build("future_ruby.c", "-rdynamic", name="ruby9")), "Ruby 3.99")
