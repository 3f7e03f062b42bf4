/*
 * What depends on the processor: enough of its instructions to prove unwind rules for the few kinds of code
 * that come without any. Registers have their DWARF numbers.
 */
#pragma once

#include "daemon/worker/draft.h"
#include "lib/base/cursor.h"

#define NO_REGISTER 0xff
#define WORD 8

struct machine {
	uint16_t elf_machine;
	uint8_t register_count;
	uint8_t sp, pc, frame_pointer;
	uint8_t link;	       /* where a call leaves its return address; NO_REGISTER if it pushes it */
	uint8_t alignment;     /* of instructions */
	uint64_t callee_saved; /* a bit for each register */
	uint8_t go_old_sp;     /* where Go's asmcgocall puts the sp that it came with */
	uint32_t relative_relocation, indirect_relocation;
};

extern const struct machine machine;

enum flow {
	FLOW_NEXT,
	FLOW_PADDING, /* goes on to the next, and does nothing else */
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_CALL,
	FLOW_RETURN,
	FLOW_TRAP,
};

struct instruction {
	uint8_t size;
	enum flow flow;
	uint64_t target;   /* 0 if it is indirect */
	int32_t growth;	   /* of the stack, in bytes */
	uint8_t pushed[2]; /* the registers that it leaves at the new sp, or NO_REGISTER */
};

/* Knows only what linkers and start-up files emit. Fails on all else, and on any other change to sp. */
bool machine_decode(struct cursor code, uint64_t address, struct instruction *ret);

struct plt_stub {
	uint64_t start;
	uint64_t slot;	 /* the pointer that it jumps through; 0 for the one that calls the loader */
	uint32_t pushed; /* bytes, at the place asked about */
};

/* Reads the stub that holds `address`, given its whole section. */
bool machine_plt_stub(struct cursor section, uint64_t section_address, uint64_t address,
		      struct plt_stub *ret);

/* The most bytes that the next two look at, on each side of a place. */
#define MACHINE_NEIGHBOURHOOD 48

/* Whether a place, at `code.offset`, is in the code that a signal handler returns to, or just before it. */
bool machine_is_signal_return(struct cursor code);
void machine_signal_rule(struct rule_draft *ret);
/*
 * How far back the system call is, plus one, if a place is where both threads of a clone run the same code
 * before either uses its stack. Otherwise 0.
 */
size_t machine_after_clone(struct cursor code);

enum sp_use_kind {
	SP_SET,	   /* from `reg`, or NO_REGISTER */
	SP_COPIED, /* into `reg` */
	SP_STORE,  /* of `reg`, at sp + `offset` */
};

struct sp_use {
	enum sp_use_kind kind;
	uint8_t reg;
	int32_t offset;
	size_t end; /* of the instruction, in the code */
};

/*
 * Moves past the next instruction that switches stacks or prepares to. It goes by bit patterns, which is safe
 * only in the few short functions of Go's runtime that it is meant for.
 */
bool machine_next_sp_use(struct cursor *code, struct sp_use *ret);
