/* A program, asked for its rules, names and lines all through its code, and for where it keeps labels. */
#include "daemon/worker/binary.h"
#include "daemon/worker/elf/elf_file.h"
#include "daemon/worker/runtime/labels/labels.h"
#include "tests/fuzz/fuzz.h"

#define PLACES 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct frame_symbol place;
	AUTO_FD int fd = io_memory_file("fuzz", data, size);
	AUTO_DONE(buf_done) struct buf rules = { 0 };
	struct binary *binary;
	struct rule_builder rule;
	struct error error;

	elf_version(EV_CURRENT);
	if (binary_open(-1, fd, &binary, &error))
		return 0;
	/* The seeds have their code in the second page. */
	for (size_t i = 0; i < PLACES; i++) {
		binary_rule(binary, 0x1000 + 13 * i, &rule);
		rule.reach = binary_rule_reach(binary, 0x1000 + 13 * i);
		rule_builder_write(&rule, &rules);
		binary_name(binary, 0x1000 + 13 * i, true, &place);
		fuzz_check_lines(place.lines, place.depth);
	}
	REQUIRE(binary_describe(binary, true).level < SYMBOL_LEVEL_COUNT);
	labels_find(binary_file(binary), &(struct label_file){ 0 });
	binary_free(binary);
	return 0;
}
