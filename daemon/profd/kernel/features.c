#include "daemon/profd/kernel/features.h"

#include "daemon/profd/kernel/procfs.h"
#include "daemon/protocol/bounds.h"
#include "lib/base/io.h"
#include "lib/base/kernel_floor.h"
#include "lib/base/map.h"
#include "lib/base/parse.h"
#include "lib/base/privilege.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

static bool is_locked_down(void)
{
	AUTO_DONE(buf_done) struct buf text = { 0 };

	return io_read_file("/sys/kernel/security/lockdown", KIB, &text) == 0 &&
	       strstr(buf_str(&text), "[confidentiality]");
}

int kernel_check(struct error *error)
{
	char self[16] = "";
	uint64_t pid = 0;
	struct utsname machine;

	if (uname(&machine) == 0 && kernel_check_floor(machine.release, KERNEL_BTF, error))
		return -ENOSYS;
	if (!privilege_has(CAP_SYS_ADMIN) && !(privilege_has(CAP_BPF) && privilege_has(CAP_PERFMON)))
		return error_set(error, -EPERM,
				 "no privilege to load BPF programs; run profd as root, or start it with "
				 "'sudo systemctl start profd'");
	if (access(KERNEL_BTF, R_OK))
		return error_set(error, -ENOENT,
				 "cannot read " KERNEL_BTF "; mount /sys, and use a kernel built with "
				 "CONFIG_DEBUG_INFO_BTF");
	if (is_locked_down())
		return error_set(
			error, -EPERM,
			"lockdown=confidentiality forbids BPF to read the kernel's memory; boot with lockdown=integrity");
	if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || parse_uint(self, 1, INT32_MAX, &pid) ||
	    pid != (uint64_t)getpid())
		return error_set(
			error, -EXDEV,
			"/proc belongs to another PID namespace; mount this one's, as 'unshare --mount-proc' does");
	return 0;
}

/* Linux had the function for some releases before it let every kind of program call it. */
bool kernel_casts_pointers(void)
{
	struct btf *btf = kernel_forgoes("pointer-casts") ? NULL : btf__load_vmlinux_btf();

	if (!btf)
		return false;

	int cast = btf__find_by_name_kind(btf, "bpf_rdonly_cast", BTF_KIND_FUNC);
	int type = btf__find_by_name_kind(btf, "task_struct", BTF_KIND_STRUCT);

	btf__free(btf);
	if (cast < 0 || type < 0)
		return false;

	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_1 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = type },
		{ .code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_KFUNC_CALL, .imm = cast },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);
	AUTO_FD int program =
		bpf_prog_load(BPF_PROG_TYPE_SYSCALL, NULL, "GPL", code, ARRAY_LEN(code), &options);

	return program >= 0;
}

uint64_t kernel_text_start(void)
{
	AUTO(free) char *line = NULL;
	FILE *symbols = fopen("/proc/kallsyms", "re");
	uint64_t address = 0;

	if (!symbols)
		return 0;
	for (size_t size = 0; getline(&line, &size, symbols) > 0;) {
		if (str_ends(line, " _stext\n")) {
			address = strtoull(line, NULL, 16);
			break;
		}
	}
	fclose(symbols);
	return address;
}

/* UINT32_MAX if it cannot be read. */
static uint64_t read_limit(const char *path)
{
	AUTO_DONE(buf_done) struct buf text = { 0 };
	uint64_t limit = UINT32_MAX;

	if (io_read_file(path, KIB, &text) == 0)
		parse_uint(buf_str(&text), 1, UINT32_MAX, &limit);
	return limit;
}

uint64_t kernel_max_stack_depth(void)
{
	return read_limit("/proc/sys/kernel/perf_event_max_stack");
}

uint64_t kernel_max_sample_rate(void)
{
	return read_limit("/proc/sys/kernel/perf_event_max_sample_rate");
}

int kernel_check_frequency(uint64_t frequency, struct error *error)
{
	uint64_t rate = kernel_max_sample_rate();

	if (frequency > MAX_FREQUENCY)
		return error_set(error, -EINVAL, "%" PRIu64 " Hz is too fast; the highest rate is %d",
				 frequency, MAX_FREQUENCY);
	if (frequency > rate)
		return error_set(error, -EINVAL,
				 "the kernel allows only %" PRIu64
				 " Hz; ask for less, or raise kernel.perf_event_max_sample_rate",
				 rate);
	return 0;
}

bool kernel_forgoes(const char *feature)
{
	return strstr(getenv("PROFD_WITHOUT") ?: "", feature);
}
