#include "daemon/profd/process/address_space.h"
#include "daemon/profd/process/cgroups.h"
#include "daemon/profd/symbol/kernel_name.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define PAGES 64
#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

struct page {
	struct file *file;
	uint64_t offset;
};

static void assert_space_is(const struct address_space *space, const struct page *model)
{
	for (uint64_t address = 0; address < PAGES; address++) {
		const struct mapping *mapping = address_space_find(space, address, 0);

		assert_ptr_equal(mapping ? mapping->file : NULL, model[address].file);
		if (mapping)
			assert_int_equal(address - mapping->start + mapping->offset, model[address].offset);
	}
}

static void test_new_mappings_cover_old_ones_but_not_in_a_copy(void **state)
{
	struct file files[5] = { 0 };
	unsigned seed = 1;

	(void)state;
	for (int round = 0; round < 200; round++) {
		struct page model[PAGES] = { 0 }, earlier_model[PAGES] = { 0 };
		struct address_space *space = NULL, *earlier = NULL;

		for (int step = 0; step < 20; step++) {
			uint64_t start = rand_r(&seed) % (PAGES - 16), end = start + 1 + rand_r(&seed) % 16;
			struct mapping mapping = { start, end, rand_r(&seed) % 1000, 0,
						   .file = file_ref(&files[step % 5]) };

			if (step == 10) {
				earlier = address_space_ref(space);
				memcpy(earlier_model, model, sizeof(model));
			}
			address_space_map(&space, &mapping);
			for (uint64_t address = start; address < end; address++)
				model[address] =
					(struct page){ mapping.file, mapping.offset + address - start };
			assert_space_is(space, model);
			assert_space_is(earlier, earlier_model);
		}
		address_space_unref(space);
		address_space_unref(earlier);
	}
	for (size_t i = 0; i < ARRAY_LEN(files); i++)
		assert_int_equal(files[i].refs, 0);
}

static void test_a_mapping_does_not_serve_samples_from_before_it_was_known(void **state)
{
	struct file file = { 0 };
	struct address_space *space = NULL;

	(void)state;
	address_space_map(&space,
			  &(struct mapping){ .start = 10, .end = 20, .since = 100, .file = file_ref(&file) });
	assert_null(address_space_find(space, 15, 99));
	assert_non_null(address_space_find(space, 15, 100));
	address_space_unref(space);
}

static void test_units_and_containers_are_read_from_a_cgroups_path(void **state)
{
	static const struct {
		char *path;
		const char *unit, *container;
	} cases[] = {
		{ "/", "", "" },
		{ "/system.slice/system-postgresql.slice/postgresql@15-main.service",
		  "postgresql@15-main.service", "" },
		{ "/user.slice/user-1000.slice/user@1000.service/app.slice/a.service/b", "a.service", "" },
		{ "/docker/" CONTAINER, "", CONTAINER },
		{ "/kubepods.slice/cri-containerd-" CONTAINER ".scope", "cri-containerd-" CONTAINER ".scope",
		  CONTAINER },
		{ "/machine.slice/libpod-conmon-" CONTAINER ".scope", "libpod-conmon-" CONTAINER ".scope",
		  "" },
		{ "/" CONTAINER "0", "", "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct cgroup cgroup = { .path = cases[i].path };

		cgroup_parse_path(&cgroup);
		assert_string_equal(cgroup.unit, cases[i].unit);
		assert_string_equal(cgroup.container, cases[i].container);
	}
}

static void test_the_kernels_description_of_an_address_is_read(void **state)
{
	static const char *const cases[][2] = {
		{ "ext4_read+0x1a/0x200 [ext4]", "ext4_read" },
		{ "__ia32_sys_getppid+0x1a/0x30", "__x64_sys_getppid" },
		{ "__ia32_sys_read+0x1a/0x30", "__ia32_sys_read" },
	};
	struct kernel_name name;

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_true(kernel_name_parse(cases[i][0], &name));
		assert_string_equal(name.function, cases[i][1]);
		assert_int_equal(name.offset, 0x1a);
	}
	assert_false(kernel_name_parse("0xffffffffc0002010", &name));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_new_mappings_cover_old_ones_but_not_in_a_copy),
		cmocka_unit_test(test_a_mapping_does_not_serve_samples_from_before_it_was_known),
		cmocka_unit_test(test_the_kernels_description_of_an_address_is_read),
		cmocka_unit_test(test_units_and_containers_are_read_from_a_cgroups_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
