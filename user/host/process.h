// What /proc says of a process, and running other programs.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

struct process {
    pid_t parent;
    uid_t uid;        // The real one.
    bool has_one_uid; // Real, effective, saved and file system alike.
    bool cannot_gain; // no_new_privs is set.
    unsigned threads;
    uint64_t start_ticks; // With the pid, tells it from any other process since boot.
    uint64_t stack_start; // Where its count of arguments is, or 0 to those who may not trace it.
    dev_t terminal;       // Its controlling one, or 0.
    char name[16];
};

int process_read(pid_t pid, struct process *process);
// Appends the words of a /proc/PID file that NULs divide: "environ" or "cmdline".
int process_read_list(pid_t pid, const char *name, strings *words);
// The inode number of one of its namespaces ("mnt", "net", "ipc"), or 0.
uint32_t process_namespace(pid_t pid, const char *kind);
// Moves this thread into the process's network namespace. If that is another, `home` is opened on the one
// left.
int process_enter_network(pid_t pid, int *home);
void process_leave_network(int *home);
// Memory that only swap could take, in RAM or swapped. A page that several processes map is split among them.
uint64_t process_memory_bytes(pid_t pid);
struct host_memory {
    uint64_t held; // The same, for all processes.
    uint64_t available, free_swap;
};
int process_read_host_memory(struct host_memory *host);
// Where a /proc/PID link such as "exe" leads, or NULL. Returns a string to free.
char *process_link(pid_t pid, const char *name);

// Runs a program found on PATH and collects what it prints, up to 1 MiB. `prepare`, if given, runs in
// the child first. Fails, naming the cause, unless it exits with 0.
int process_capture(char *const *argv, int (*prepare)(const void *context), const void *context,
                    struct buffer *output);
// The path of a program installed beside this one. Returns a string to free.
char *process_sibling(const char *name);
// Whether the hooks refuse the canary to this process, which they do only inside a sandbox.
bool process_is_confined(void);
// Whether this is a guest of `run --vm`, where nobody can allow, approve or thaw anything.
bool process_is_in_vm(void);
