/*
 * On overlayfs and btrfs, stat and a mapping give different numbers for one file. These map the file, and
 * return whether the kernel describes that mapping as it did the target's.
 */
#pragma once

#include "daemon/profd/kernel/procfs.h"

bool trial_mapping_matches_in_proc(int fd, const struct mapped *mapped);
/*
 * From Linux 6.8, /proc describes an overlay's own inode. Until 6.18 and 6.12.55, perf still describes the
 * layer's file that holds the data, whose numbers nothing else tells. This is the slower of the two.
 */
bool trial_mapping_matches_in_perf(int fd, const struct mapped *mapped);
