// What a cgroup's own processes leave of one of its limits, and so all that its mirror may have.
#pragma once

// `setting` is what the cgroup's `file` holds. Returns the same with each limit lowered, to free.
char *leftover(int cgroup, const char *file, const char *setting);
