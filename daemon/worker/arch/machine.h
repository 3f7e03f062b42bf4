/*
 * What this processor's instructions do to the stack, for code that comes without CFI. machine_x86_64.c and
 * machine_arm64.c implement it. Registers have their DWARF numbers.
 */
#pragma once

#include "daemon/worker/arch/rule_builder.h"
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
	uint8_t syscall_number;
	uint8_t syscall_code[4], syscall_size; /* the instruction */
	uint64_t clone_signs; /* a system call's result and second argument, which identify a new thread */
	uint16_t clone, clone3;
	uint8_t go_old_sp; /* where Go's asmcgocall puts the sp that it came with */
	uint32_t relative_relocation, indirect_relocation;
};

extern const struct machine machine;

static inline uint64_t register_bit(uint8_t reg)
{
	return reg == NO_REGISTER ? 0 : UINT64_C(1) << reg;
}

/* Begins the rule of code that has grown the stack by `pushed` bytes since its call, and saved nothing. */
static inline void machine_called_rule(struct rule_builder *draft, int64_t pushed)
{
	bool call_pushes = machine.link == NO_REGISTER;

	rule_builder_begin(draft, RULE_STEP);
	draft->return_register = call_pushes ? machine.pc : machine.link;
	draft->cfa = rule_builder_value(VALUE_REGISTER, machine.sp, pushed + (call_pushes ? WORD : 0));
	if (call_pushes)
		rule_builder_add_save(draft, machine.pc, rule_builder_value(VALUE_AT_CFA, 0, -WORD));
}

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
	bool is_syscall;
	enum flow flow;
	uint64_t target;  /* 0 if it is indirect */
	uint64_t written; /* the general registers that it changes; not sp, for a call or a return */
	/*
	 * Of those, the one that becomes `from` + `offset`, or the constant `offset`. Either register may be
	 * NO_REGISTER.
	 */
	struct {
		uint8_t to, from;
		int64_t offset;
	} move;
	/* Whole registers that it stores or loads, side by side from `base` + `offset`, before any move. */
	struct {
		uint8_t base, registers[2];
		bool is_load;
		int32_t offset;
	} access;
};

#define NO_EFFECTS                               \
	.move = { NO_REGISTER, NO_REGISTER, 0 }, \
	.access = { NO_REGISTER, { NO_REGISTER, NO_REGISTER }, false, 0 }

bool machine_decode(struct cursor code, uint64_t address, struct instruction *ret);

/* By how many bytes it is known to grow the stack. */
static inline int64_t instruction_growth(const struct instruction *insn)
{
	return insn->move.to == machine.sp && insn->move.from == machine.sp ? -insn->move.offset : 0;
}

static inline bool instruction_clears_frame_pointer(const struct instruction *insn)
{
	return insn->move.to == machine.frame_pointer && insn->move.from == NO_REGISTER && !insn->move.offset;
}

/* Whether both sides of a clone can run it, and still be told apart afterwards. */
static inline bool instruction_keeps_clone_signs(const struct instruction *insn)
{
	return !(insn->written & (machine.clone_signs | register_bit(machine.sp))) &&
	       (insn->flow == FLOW_NEXT || insn->flow == FLOW_BRANCH);
}

struct plt_stub {
	uint64_t start;
	uint64_t slot;	 /* the pointer that it jumps through; 0 for the one that calls the loader */
	uint32_t pushed; /* bytes, at the address asked about */
};

/* Reads the stub that holds `address`, given its whole section. */
bool machine_plt_stub(struct cursor section, uint64_t section_address, uint64_t address,
		      struct plt_stub *ret);

/* The most bytes that the functions below look at, on each side of an address. */
#define MACHINE_NEIGHBOURHOOD 48

/* Whether `code.offset` is in the code that a signal handler returns to, or just before it. */
bool machine_is_signal_return(struct cursor code);
void machine_signal_rule(struct rule_builder *ret);
/*
 * If `code.offset` is just after a clone, where parent and child run the same code and neither has used its
 * stack yet: the distance back to the system call, plus one. Otherwise 0.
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

/* Moves past the next instruction that switches stacks or prepares to, as Go's runtime does it. */
bool machine_next_sp_use(struct cursor *code, struct sp_use *ret);
