/*
 * empty-probes FILE PID FUNCTION [OTHER]: the floor for the cost of probes. It probes the instructions that
 * profd would, in the same way, with a program that does nothing: FUNCTION's entry and exits, and OTHER's
 * entry. It prints how many, and keeps them until its input ends.
 */
#include "daemon/profd/uprobe/links.h"
#include "lib/symbols/find_probe_sites.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	if (argc != 4 && argc != 5)
		return 2;

	AUTO(symbols_free)
	struct symbols *symbols = symbols_new(&(struct symbols_options){ 0 });
	struct symbol_file file = { .id = 1, .fd = open(argv[1], O_RDONLY), .path = argv[1], .root_fd = -1 };
	struct probe_spec wanted[] = { { SPEC_GLOB, argv[3], .with_exits = true },
				       { SPEC_GLOB, argv[4], .with_exits = false } };
	AUTO_DONE(probe_sites_done) struct probe_sites found = { 0 };
	AUTO_DONE(vec_done) point_list points = { 0 };
	AUTO_DONE(fd_list_done) fd_list links = { 0 };
	struct error error;

	if (symbols_find_probe_sites(symbols, &file, wanted, argc - 3, &found, &error)) {
		log_line("%s", error.text);
		return 1;
	}
	VEC_EACH(place, &found.places)
		vec_push(&points, (struct probe_point){ .offset = place->offset });
	if (links_place(links_load_empty(links_are_multi()), file.fd, strtoul(argv[2], NULL, 10), &points,
			&links))
		return 1;
	printf("%zu\n", points.len);
	fflush(stdout);
	return getchar() != EOF;
}
