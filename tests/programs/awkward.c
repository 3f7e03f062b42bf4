/* Functions that are hard to probe, and a thousand easy ones. With an argument it first waits for a line. */
#include "spin.h"

#include <stdio.h>

#define ONE(n)                                 \
	OWN_FUNCTION long many_##n(long value) \
	{                                      \
		return value + 1##n;           \
	}
#define CALL(n) sum = many_##n(sum);
#define TEN(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7) F(n##8) F(n##9)
/* clang-format off */
#define HUNDRED(F, n) \
	TEN(F, n##0) TEN(F, n##1) TEN(F, n##2) TEN(F, n##3) TEN(F, n##4) \
	TEN(F, n##5) TEN(F, n##6) TEN(F, n##7) TEN(F, n##8) TEN(F, n##9)
#define THOUSAND(F) \
	HUNDRED(F, 0) HUNDRED(F, 1) HUNDRED(F, 2) HUNDRED(F, 3) HUNDRED(F, 4) \
	HUNDRED(F, 5) HUNDRED(F, 6) HUNDRED(F, 7) HUNDRED(F, 8) HUNDRED(F, 9)
/* clang-format on */

THOUSAND(ONE)

#define ASSEMBLY(name, code)                                                                              \
	long name(long *value);                                                                           \
	__asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" code "\n.size " #name \
		", . - " #name)

/* Its constants look like returns. A probe on one of them would change the result. */
ASSEMBLY(odd_data, "mov 1f(%rip), %rax; ret; 1: .quad 0xc3c3c3c3c3c3c3c3");
ASSEMBLY(odd_overlap, "jmp 1f + 1; 1: .byte 0xb8, 0x31, 0xc0, 0xc3, 0xc3; ret");
/* The kernel does not probe the first, and some kernels mistake the second for a jump. */
ASSEMBLY(odd_lock, "lock incq (%rdi); mov (%rdi), %rax; ret");
ASSEMBLY(odd_vector, "vzeroupper; mov $5, %eax; ret");
ASSEMBLY(odd_empty, "ret");

int main(int argc, char **argv)
{
	long sum = 0;

	if (argc > 1)
		puts("ready"), fflush(stdout), getchar();
	THOUSAND(CALL)
	odd_empty(&sum);
	printf("%lx %ld %ld %ld\n", odd_data(&sum), odd_overlap(&sum), odd_lock(&sum), odd_vector(&sum));
	return 0;
}
