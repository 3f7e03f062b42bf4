/* All of profd's BPF programs, in one object because they share each task's state. */
#include "bpf/samples.h"
#include "bpf/syscalls.h"
#include "bpf/tasks.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
