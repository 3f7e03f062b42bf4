/*
 * Steps through its own life, from before its constructors to its exit, on x86-64. For each instruction it
 * writes the address, sp and the word at sp to stdout, after one such record with the address of its header.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define TRAP_FLAG 0x100

extern const char __ehdr_start[];

/*
 * Calls nothing, because the code being stepped through may be the loader's, halfway through binding a call.
 */
static void record(long pc, long sp, long top)
{
	long words[] = { pc, sp, top }, result = SYS_write;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(1), "S"(words), "d"(sizeof(words))
			 : "rcx", "r11", "memory");
}

static void on_trap(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	(void)number, (void)info;
	registers[REG_EFL] |= TRAP_FLAG;
	record(registers[REG_RIP], registers[REG_RSP], *(long *)registers[REG_RSP]);
}

static void start_stepping(void)
{
	record((long)__ehdr_start, 0, 0);
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO }, NULL);
	__asm__ volatile("int3");
}

__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = start_stepping;

int main(int argc, char **argv)
{
	return strlen(argv[argc - 1]) == 0 || strtol("0", NULL, 10);
}
