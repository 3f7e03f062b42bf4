/*
 * A 32-bit program with no C library: 1,000 calls of getppid, which is semget's number on x86-64, then a
 * spin.
 */
static void call(long number)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(0) : "memory");
}

__attribute__((noinline)) void spin32(void)
{
	for (volatile long i = 0; i < 300000000; i++)
		continue;
}

void _start(void)
{
	for (int i = 0; i < 1000; i++)
		call(64);
	spin32();
	call(1);
}
