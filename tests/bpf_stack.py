"""
Checks that every BPF program leaves a margin of stack, so that another compiler's build loads too.

    bpf_stack.py [-v] OBJECT...

The verifier refuses a program if the frames of any chain of calls add up to more than 512 bytes. Before
Linux 6.9, it rounds each frame up to a multiple of 32. With -v, this prints each program's deepest chain.
"""

import struct
import sys
from collections import namedtuple
from pathlib import Path

LIMIT, MARGIN, ROUNDING = 512, 96, 32

SHT_SYMTAB, SHT_REL, SHF_EXECINSTR, STT_FUNC = 2, 9, 4, 2
LDX, ST, STX = 1, 2, 3
ADD_IMMEDIATE, LOAD_WIDE, CALL, MOVE = 0x07, 0x18, 0x85, 0xBF
FRAME_POINTER, PSEUDO_CALL = 10, 1

Section = namedtuple("Section", "name type flags address offset size link info alignment entry_size")
Symbol = namedtuple("Symbol", "name info other section value size")
Instruction = namedtuple("Instruction", "code destination source offset immediate")
# A place is a section's number and an offset in it. `callees` has those of callbacks too.
Function = namedtuple("Function", "name is_program frame callees")


def decode(code):
    return [
        Instruction(opcode, registers & 15, registers >> 4, offset, immediate)
        for opcode, registers, offset, immediate in struct.iter_unpack("<BBhi", code)
    ]


def frame_size(instructions):
    """The lowest byte that is used through the frame pointer, or whose address is taken."""
    lowest, copies = 0, set()
    for one in instructions:
        base = {LDX: one.source, ST: one.destination, STX: one.destination}.get(one.code & 7)
        if base == FRAME_POINTER:
            lowest = min(lowest, one.offset)
        elif one.code == MOVE and one.source == FRAME_POINTER:
            copies.add(one.destination)
        elif one.code == ADD_IMMEDIATE and one.destination in copies:
            lowest = min(lowest, one.immediate)
            copies.remove(one.destination)
    return -lowest


def callees(instructions, section, start, relocations):
    for number, one in enumerate(instructions):
        place = (section, start + 8 * number)
        if one.code == CALL and one.source == PSEUDO_CALL:
            base = relocations.get(place, place)
            yield base[0], base[1] + 8 * (one.immediate + 1)
        elif one.code == LOAD_WIDE and place in relocations:
            yield relocations[place][0], relocations[place][1] + one.immediate


def read_functions(path):
    """By their places."""
    data = Path(path).read_bytes()
    table, count, names = struct.unpack_from("<Q12xHH", data, 40)
    sections = [Section(*struct.unpack_from("<IIQQQQIIQQ", data, table + 64 * n)) for n in range(count)]

    def contents(section):
        return data[section.offset : section.offset + section.size]

    def text(strings, offset):
        return contents(sections[strings])[offset:].partition(b"\0")[0].decode()

    (symtab,) = (section for section in sections if section.type == SHT_SYMTAB)
    symbols = [Symbol(*fields) for fields in struct.iter_unpack("<IBBHQQ", contents(symtab))]
    relocations = {
        (section.info, offset): (symbols[symbol].section, symbols[symbol].value)
        for section in sections
        if section.type == SHT_REL and sections[section.info].flags & SHF_EXECINSTR
        for offset, symbol in struct.iter_unpack("<Q4xI", contents(section))
    }
    starts = {(s.section, s.value): s for s in symbols if s.info & 15 == STT_FUNC and s.section}
    functions = {}
    for place, symbol in starts.items():
        section = sections[symbol.section]
        instructions = decode(contents(section)[symbol.value : symbol.value + symbol.size])
        functions[place] = Function(
            text(symtab.link, symbol.name),
            text(names, section.name) != ".text",
            frame_size(instructions),
            set(callees(instructions, *place, relocations)) & starts.keys(),
        )
    return functions


def depth(chain):
    return sum(-(-max(function.frame, 1) // ROUNDING) * ROUNDING for function in chain)


def deepest_chain(functions, function):
    chains = (deepest_chain(functions, functions[callee]) for callee in sorted(function.callees))
    return [function, *max(chains, key=depth, default=[])]


def deepest_chains(path):
    """One for each program."""
    functions = read_functions(path)
    return [deepest_chain(functions, function) for function in functions.values() if function.is_program]


def describe(chain):
    return f"{depth(chain)} bytes: " + " > ".join(f"{f.name} {f.frame}" for f in chain)


def main():
    chains = [(path, chain) for path in sys.argv[1:] if path != "-v" for chain in deepest_chains(path)]
    if not chains:
        sys.exit(__doc__)
    for path, chain in chains:
        if "-v" in sys.argv or depth(chain) > LIMIT - MARGIN:
            print(f"{path}: {describe(chain)}")
    if any(depth(chain) > LIMIT - MARGIN for _, chain in chains):
        sys.exit(f"A chain of BPF calls may take {LIMIT - MARGIN} bytes of stack. Move variables into a map.")


if __name__ == "__main__":
    main()
