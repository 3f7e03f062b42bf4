"""What the worker calls code, from symbol tables alone."""

import re

import pytest
from binaries import LIBC, LINKERS, ask, functions, instructions, symbols
from harness import run


def program_with(scratch, *names):
    """A library with a one-byte function under each name."""
    lines = (f'.type "{name}", @function\n"{name}": ret\n.size "{name}", 1\n' for name in names)
    run(
        "gcc",
        "-shared",
        "-nostdlib",
        "-x",
        "assembler",
        "-o",
        scratch / "named.so",
        "-",
        input="".join(lines),
    )
    return scratch / "named.so"


def test_symbols_are_demangled_without_parameters_hashes_or_suffixes(scratch):
    expected = {
        "_ZNK6shapes3BoxIlE7measureEi": "shapes::Box<long>::measure",
        "_ZN6shapes3BoxIlElsEl.cold": "shapes::Box<long>::operator<<",
        "_ZN12_GLOBAL__N_14stepEv.isra.0": "(anonymous namespace)::step",
        "_ZN5names4work5Mixer4stir17h0123456789abcdefE": "names::work::Mixer::stir",
        "_ZN5names4work5Mixer4stir17hfedcba9876543210E.llvm.12345": "names::work::Mixer::stir",
        "_ZN32_$LT$a..part..B$u20$as$u20$C$GT$1f17h0123456789abcdefE": "<a::part::B as C>::f",
        "_RNvNtCs1234abcd_5names4work6square": "names::work::square",
        "_RNvB_4self": "_RNvB_4self",
        "parse.constprop.0.isra.0": "parse",
        "main.particle": "main.particle",
        "_Z": "_Z",
        "=1+1;<b>": "=1+1;<b>",
        f"_ZN{'3abc' * 400}3endEv": "abc::" * 400 + "end",
        "x" * 5000: "x" * 4093 + "...",
    }
    library = program_with(scratch, *expected)
    at = symbols(library)
    assert functions(ask("names", library, [at[name] for name in expected])) == list(expected.values())


def test_a_short_symbol_that_stands_for_an_endless_name_is_cut(scratch):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    symbol = "_Z1fI1AIiiE" + "".join(f"S0_IS{digit}_S{digit}_E" for digit in digits[1:]) + "Evv"
    library = program_with(scratch, symbol)
    [name] = functions(ask("names", library, [symbols(library)[symbol]], "deadline=20"))
    assert name.startswith("f<A<int, int>, A<A<int, int>, A<int, int> >") and len(name) == 4096


def test_of_several_aliases_the_one_that_programmers_type_is_chosen():
    typed = ["malloc", "free", "write", "puts", "_exit", "pthread_mutex_lock", "lseek", "qsort"]
    exported = {name.split("@@")[0]: address for name, address in symbols(LIBC, "-D").items()}
    assert functions(ask("names", LIBC, [exported[name] for name in typed])) == typed


@pytest.mark.parametrize("flags", [("-rdynamic",), ("-static",), ("-rdynamic", "-fuse-ld=lld")], ids=" ".join)
def test_stripped_code_is_known_by_its_unwind_entry_and_never_by_its_neighbour(build, scratch, flags):
    program = build("names.c", "-fno-toplevel-reorder", *flags)
    run("strip", "-o", scratch / "stripped", program)
    inside = [address for address, _ in instructions(program, "--disassemble=hidden")]
    answer = ask("lines", scratch / "stripped", inside)
    assert set(functions(answer)) == {None}
    assert {frame["entry"] for frame in answer["frames"]} == {symbols(program)["hidden"]}
    assert answer["level"] == ("none" if "-static" in flags else "exported")


def test_a_symbol_without_a_size_ends_where_another_function_begins(scratch):
    source = "label: nop; nop; .Lunnamed: .cfi_startproc; nop; ret; .cfi_endproc\n"
    run("gcc", "-shared", "-nostdlib", "-x", "assembler", "-o", scratch / "a.so", "-", input=source)
    start = symbols(scratch / "a.so")["label"]
    assert functions(ask("names", scratch / "a.so", range(start, start + 4))) == [
        "label",
        "label",
        None,
        None,
    ]


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_file_without_section_headers_keeps_its_exported_names_and_rules(build, scratch, style):
    program = build("names.c", "-rdynamic", f"-Wl,--hash-style={style}")
    run("llvm-objcopy", "--strip-sections", program, scratch / "bare")
    addresses = [symbols(program)[name] for name in ("main", "exported", "_start", "hidden", "frame_dummy")]
    assert functions(ask("names", scratch / "bare", addresses)) == ["main", "exported", "_start", None, None]
    assert ask("rules", scratch / "bare", addresses) == ask("rules", program, addresses)


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("flags", [(), ("-Wl,-z,now",), ("-fcf-protection", "-Wl,-z,ibtplt")], ids=" ".join)
def test_every_call_through_a_stub_is_named_after_its_target(build, scratch, linker, flags):
    program = build("names.c", f"-fuse-ld={linker}", *(flags[:1] if linker in ("gold", "lld") else flags))
    run("strip", "-o", scratch / "stripped", program)
    calls = re.findall(r"call +(\w+) <(\w+)[@$]plt", run("objdump", "-d", program).stdout)
    assert {name.removeprefix("__isoc23_") for _, name in calls} >= {"strtol", "clock_gettime"}
    answer = ask("names", scratch / "stripped", [int(address, 16) + 4 for address, _ in calls])
    assert functions(answer) == [f"{name}@plt" for _, name in calls]


def test_stubs_of_a_static_program_are_named_after_the_function_that_they_choose(build):
    program = build("names.c", "-static")
    named = functions(ask("names", program, [address for address, _ in instructions(program, "-j", ".plt")]))
    assert {"strlen@plt", "memset@plt"} <= set(named) and None not in named
