/*
 * Whether a kernel is new enough. Vendors backport, so one with an older number is judged by the features
 * that its BTF names.
 */
#pragma once

#include "lib/base/error.h"

#define OLDEST_KERNEL "6.1"
#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* These take uname's release. */
bool kernel_predates_floor(const char *release);
/* Fails with -ENOSYS if the kernel is too old. */
int kernel_check_floor(const char *release, const char *btf_path, struct error *error);
