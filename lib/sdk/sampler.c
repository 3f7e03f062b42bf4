/*
 * The allocation sampler, which `profctl run -e alloc` preloads. It passes every call on to the real
 * allocator.
 *
 * Each thread's allocated bytes are divided into periods, and the block that holds one random byte of each
 * period is reported as that many bytes. A block of a period or more is reported as it is. Nothing here takes
 * a lock or allocates, so it is as safe around fork and signals as the allocator itself.
 */
#include "lib/sdk/blocks.h"
#include "lib/sdk/tell.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))
#define SLOW_PATH __attribute__((noinline, cold))

struct thread {
	size_t left;	 /* bytes before the chosen one */
	size_t after;	 /* bytes of its period from it on */
	uint64_t random; /* 0 until the thread's first allocation */
	size_t slow_calls;
	const void *deleted; /* by operator delete, which may call free */
};

static __thread struct thread self __attribute__((tls_model("initial-exec")));
static size_t period;	  /* 0 until we have started */
static size_t exact_from; /* a size */

/* The real functions, which are NULL where there is none. */
#define NEXT(name) ((typeof(&name))next[INDEX_##name])
/* clang-format off */
#define C_FUNCTIONS(F) \
	F(malloc) F(calloc) F(realloc) F(free) F(posix_memalign) F(aligned_alloc) F(memalign) F(valloc) F(pvalloc) \
	F(mallocx) F(rallocx) F(dallocx) F(sdallocx)
/* By their mangled names, with whether the second argument is an alignment, and whether they may throw. */
#define NEW_OPERATORS(F) \
	F(_Znwm, false, true) F(_Znam, false, true) \
	F(_ZnwmRKSt9nothrow_t, false, false) F(_ZnamRKSt9nothrow_t, false, false) \
	F(_ZnwmSt11align_val_t, true, true) F(_ZnamSt11align_val_t, true, true) \
	F(_ZnwmSt11align_val_tRKSt9nothrow_t, true, false) F(_ZnamSt11align_val_tRKSt9nothrow_t, true, false)
#define DELETE_OPERATORS(F) \
	F(_ZdlPv) F(_ZdaPv) F(_ZdlPvm) F(_ZdaPvm) F(_ZdlPvRKSt9nothrow_t) F(_ZdaPvRKSt9nothrow_t) \
	F(_ZdlPvSt11align_val_t) F(_ZdaPvSt11align_val_t) F(_ZdlPvmSt11align_val_t) F(_ZdaPvmSt11align_val_t) \
	F(_ZdlPvSt11align_val_tRKSt9nothrow_t) F(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* clang-format on */
#define FUNCTIONS(F) C_FUNCTIONS(F) NEW_OPERATORS(F) DELETE_OPERATORS(F)

#define AS_INDEX(name, ...) INDEX_##name,
#define AS_TEXT(name, ...) #name,
enum {
	FUNCTIONS(AS_INDEX) FUNCTION_COUNT
};
static const char *const names[] = { FUNCTIONS(AS_TEXT) };
static void *next[FUNCTION_COUNT];

void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);
void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

/* Other libraries' constructors may allocate before ours runs. What dlsym allocates is not sampled. */
static SLOW_PATH void find_next(void)
{
	static bool has_begun;
	int saved = errno;

	if (has_begun)
		return;
	has_begun = true;
	for (size_t i = 0; i < FUNCTION_COUNT; i++)
		next[i] = dlsym(RTLD_NEXT, names[i]);
	/* The second call frees the message of the first. */
	while (dlerror())
		;
	period = tell_start();
	exact_from = period == 1 ? 0 : period;
	if (period == 1)
		blocks_watch_all();
	errno = saved;
}

/* False only inside an old dlsym, which copes with a failed allocation. */
#define HAS_NEXT(name) (__builtin_expect(next[INDEX_##name] != NULL, 1) || (find_next(), next[INDEX_##name]))

static void choose_byte(void)
{
	self.random = self.random * 6364136223846793005 + 1442695040888963407;

	size_t position = (self.random >> 32) * period >> 32;

	self.left += self.after + position;
	self.after = period - position;
}

/* The weight of a block, which is 0 unless it holds a chosen byte. */
static size_t weigh(size_t size)
{
	size_t weight = 0;

	if (!self.random) {
		self.random = tell_seed();
		choose_byte();
	}
	for (; self.left < size; weight += period)
		choose_byte();
	self.left -= size;
	return weight;
}

static SLOW_PATH void *account_slowly(void *block, size_t size)
{
	self.slow_calls++;
	if (!block || !period)
		return block;

	size_t weight = size >= exact_from ? size : weigh(size);

	if (weight || size >= exact_from) {
		blocks_add(block);
		tell(SAMPLER_ALLOCATED, block, size, weight);
	}
	return block;
}

/* Whether a block of this size goes unreported. If so, it has been counted. */
static inline bool passes(size_t size)
{
	if (__builtin_expect(size >= exact_from || size > self.left, 0))
		return false;
	self.left -= size;
	return true;
}

/* The fast path ends in a jump. */
#define ALLOCATE(name, size, ...)                  \
	(!HAS_NEXT(name) ? NULL                    \
	 : passes(size)	 ? NEXT(name)(__VA_ARGS__) \
			 : account_slowly(NEXT(name)(__VA_ARGS__), size))

static SLOW_PATH void release_slowly(const void *block)
{
	if (block && block != self.deleted && blocks_remove(block))
		tell(SAMPLER_FREEING, block, 0, 0);
}

static inline void release(const void *block)
{
	if (__builtin_expect(blocks_may_have(block), 0))
		release_slowly(block);
}

static bool begin_move(const void *block)
{
	bool is_watched = block && blocks_may_have(block) && blocks_remove(block);

	if (is_watched)
		tell(SAMPLER_MOVING, block, 0, 0);
	return is_watched;
}

/* A size of 0 frees the block, and gives NULL. */
static void *end_move(uintptr_t old, bool is_watched, void *block, size_t size)
{
	bool failed = !block && size;

	if (is_watched && failed)
		blocks_add((void *)old);
	if (is_watched)
		tell(failed ? SAMPLER_NOT_MOVED : SAMPLER_MOVED, (void *)old, 0, 0);
	return !block || passes(size) ? block : account_slowly(block, size);
}

EXPORT void *malloc(size_t size)
{
	return ALLOCATE(malloc, size, size);
}

EXPORT void *calloc(size_t nmemb, size_t size)
{
	return ALLOCATE(calloc, nmemb * size, nmemb, size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATE(aligned_alloc, size, alignment, size);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return ALLOCATE(memalign, size, alignment, size);
}

EXPORT void *valloc(size_t size)
{
	return ALLOCATE(valloc, size, size);
}

EXPORT void *pvalloc(size_t size)
{
	return ALLOCATE(pvalloc, size, size);
}

EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	int err = HAS_NEXT(posix_memalign) ? NEXT(posix_memalign)(memptr, alignment, size) : ENOMEM;

	if (!err && !passes(size))
		account_slowly(*memptr, size);
	return err;
}

EXPORT void *realloc(void *ptr, size_t size)
{
	uintptr_t old = (uintptr_t)ptr;
	bool is_watched = begin_move(ptr);

	return end_move(old, is_watched, HAS_NEXT(realloc) ? NEXT(realloc)(ptr, size) : NULL, size);
}

EXPORT void free(void *ptr)
{
	release(ptr);
	if (HAS_NEXT(free))
		NEXT(free)(ptr);
}

EXPORT void free_sized(void *block, size_t size)
{
	(void)size;
	free(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size)
{
	(void)alignment;
	free_sized(block, size);
}

/* jemalloc's own. A program that looks for them may now find ours alone, so they work without it too. */
#define MALLOCX_ALIGNMENT(flags) ((size_t)1 << ((flags)&0x3f))
#define MALLOCX_ZERO 0x40

EXPORT void *mallocx(size_t size, int flags)
{
	if (HAS_NEXT(mallocx))
		return ALLOCATE(mallocx, size, size, flags);

	void *block = memalign(MALLOCX_ALIGNMENT(flags), size);

	return block && flags & MALLOCX_ZERO ? __builtin_memset(block, 0, size) : block;
}

EXPORT void *rallocx(void *block, size_t size, int flags)
{
	if (!HAS_NEXT(rallocx))
		return realloc(block, size);

	uintptr_t old = (uintptr_t)block;
	bool is_watched = begin_move(block);

	return end_move(old, is_watched, NEXT(rallocx)(block, size, flags), size);
}

EXPORT void dallocx(void *block, int flags)
{
	release(block);
	if (HAS_NEXT(dallocx))
		NEXT(dallocx)(block, flags);
	else
		NEXT(free)(block);
}

EXPORT void sdallocx(void *block, size_t size, int flags)
{
	release(block);
	if (HAS_NEXT(sdallocx))
		NEXT(sdallocx)(block, size, flags);
	else
		NEXT(free)(block);
}

/* Every operator takes at most three words, and those that it lacks are passed on unread. */
typedef void *new_operator(size_t size, size_t second, size_t third);
typedef void delete_operator(void *block, size_t second, size_t third);

/* For C++ that was loaded later, into a scope of its own. Only its runtime can throw. */
static SLOW_PATH void *fail_to_allocate(size_t index, size_t size, size_t second)
{
	static const char *const runtimes[] = { "libstdc++.so.6", "libc++.so.1" };

	for (size_t i = 0; i < sizeof(runtimes) / sizeof(*runtimes); i++) {
		void *runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
		new_operator *real = runtime ? (new_operator *)dlsym(runtime, names[index]) : NULL;

		if (real)
			return real(size, second, 0);
	}
	abort();
}

/* The C++ runtime's operators call malloc, which counts the block. An allocator's own operators do not. */
static void *allocate_object(size_t index, bool aligned, bool throws, size_t size, size_t second,
			     size_t third)
{
	if (!HAS_NEXT(malloc) || !next[index]) {
		void *block = aligned ? memalign(second, size ?: 1) : malloc(size ?: 1);

		return block || !throws ? block : fail_to_allocate(index, size, second);
	}

	const volatile struct thread *thread = &self;
	size_t left = thread->left, slow_calls = thread->slow_calls;
	void *block = ((new_operator *)next[index])(size, second, third);

	if (left != thread->left || slow_calls != thread->slow_calls || passes(size))
		return block;
	return account_slowly(block, size);
}

static void free_object(size_t index, void *block, size_t second, size_t third)
{
	delete_operator *real = (delete_operator *)next[index];

	if (!real) {
		free(block);
	} else if (!blocks_may_have(block)) {
		real(block, second, third);
	} else {
		release_slowly(block);
		self.deleted = block;
		real(block, second, third);
		self.deleted = NULL;
	}
}

#define DEFINE_NEW(name, aligned, throws)                                                   \
	new_operator name;                                                                  \
	EXPORT void *name(size_t size, size_t second, size_t third)                         \
	{                                                                                   \
		return allocate_object(INDEX_##name, aligned, throws, size, second, third); \
	}
#define DEFINE_DELETE(name)                                        \
	delete_operator name;                                      \
	EXPORT void name(void *block, size_t second, size_t third) \
	{                                                          \
		free_object(INDEX_##name, block, second, third);   \
	}

NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)

/* A program that defines malloc never calls ours. One that only takes its address has an undefined symbol. */
static bool is_called(void)
{
	const ElfW(Sym) *symbol = NULL;
	Dl_info ours, first;

	if (!dladdr(&period, &ours) ||
	    !dladdr1(dlsym(RTLD_DEFAULT, "malloc"), &first, (void **)&symbol, RTLD_DL_SYMENT))
		return false;
	return first.dli_fbase == ours.dli_fbase || !symbol || symbol->st_shndx == SHN_UNDEF;
}

__attribute__((constructor)) static void start(void)
{
	find_next();
	tell(SAMPLER_STARTED, NULL, is_called(), 0);
}
