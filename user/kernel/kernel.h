// picket's programs and maps in the running kernel.
#pragma once

#include <linux/bpf.h>
#include <stdint.h>

#include "base/memory.h"
#include "shared/state.h"

enum kernel_map {
    MAP_SETTINGS,
    MAP_SANDBOXES,
    MAP_CGROUPS,
    MAP_GENERATIONS,
    MAP_EVENTS,
    MAP_CURRENT_NAMES,
    MAP_SOCKETS,
    MAP_DNS_CLIENTS,
    MAP_APPROVALS,
    MAP_HOLDS,
    MAP_CACHE_SECRETS,
    MAP_TASK_OVERFLOW,
    MAP_SECRET_NOTES,
    MAP_SHARED_FILES,
    MAP_COUNT,
};

struct kernel {
    int maps[MAP_COUNT];
    int names;                    // The map of DNS answers. kernel_store_name may replace it.
    struct pk_settings *settings; // Both are the kernel's own memory.
    struct pk_sandbox *slots;
    size_t hook_count;
    bool was_attached;  // Pinned programs were there at the start, so the slots' sandboxes were enforced.
    bool lacked_a_link; // Some of them were not, so they were enforced only in part.
    bool has_cgroup_match_built_in; // The firewall's, which otherwise are modules.
};

// support.c: fails with the cause and the fix if this kernel cannot enforce.
int kernel_check_support(void);
// pins.c: fails if the pinned state has a layout that this build does not know, and is still needed.
int kernel_check_layout(void);
bool kernel_has_pinned_sandboxes(void);
// programs.c: adopts the pinned programs if they are this build's, and otherwise replaces them.
// With `pinned` false, loads a private set that ends with the process.
int kernel_start(struct kernel *kernel, bool pinned);
// load_log.c. The second saves all that libbpf has said in LOAD_LOG, and fails with the program and the
// reason.
void load_log_start(void);
int load_log_blame(void);

// repair.c. Both return how many they put back: pins that were removed, and cgroup links that were detached.
int kernel_repair_pins(void);
int kernel_repair_links(void);
// Hooks are attached through ftrace. Some kernels let kernel.ftrace_enabled=0 turn them off all the same.
bool kernel_is_ftrace_off(void);
int kernel_turn_ftrace_on(void);

// canary.c: whether a process in the cgroup is really refused.
int kernel_prove_confined(int cgroup);
// The same for a cgroup made for the purpose.
int kernel_prove_enforcing(struct kernel *kernel);

// slots.c. `sandbox` is filled in but for its slot. Nothing is in force until the second is called.
int kernel_fill_slot(struct kernel *kernel, uint32_t slot, const struct pk_sandbox *sandbox);
int kernel_confine(struct kernel *kernel, struct pk_sandbox *sandbox);
bool kernel_is_confining(const struct kernel *kernel, const struct pk_sandbox *sandbox);
// The first ends enforcement; the second also frees the slot.
void kernel_unconfine(struct kernel *kernel, struct pk_sandbox *sandbox);
void kernel_release(struct kernel *kernel, struct pk_sandbox *sandbox);
// A slot for a new sandbox, or a negative errno.
int kernel_free_slot(const struct kernel *kernel);
// Empties the caches of paths and of cgroups, for when the hooks may have missed something.
int kernel_renew_secrets(struct kernel *kernel);
// Empties the maps that only remember what was seen.
void kernel_empty_caches(struct kernel *kernel);

// growth.c. All 0 if the descriptor is no map's.
struct bpf_map_info kernel_map_shape(int map);
// For whenever a slot's task_limit has been set.
int kernel_make_room_for_tasks(struct kernel *kernel);
int kernel_store_name(struct kernel *kernel, const struct pk_name_key *key, const struct pk_name *name);
int kernel_open_names(struct kernel *kernel, bool pinned);

// tables.c. A generation is a number for published tables, which are never changed.
int kernel_publish(struct kernel *kernel, const struct pk_tables_header *tables, uint64_t *generation);
// A descriptor that keeps published tables in the kernel, and a new generation that shares them.
int kernel_open_tables(const struct kernel *kernel, uint64_t generation);
int kernel_publish_again(struct kernel *kernel, int pages, uint64_t *generation);
// Maps published tables read-only, or returns NULL.
const struct pk_tables_header *kernel_map_tables(const struct kernel *kernel, uint64_t generation);
void kernel_close_tables(const struct pk_tables_header **tables);
// Far cheaper than mapping them. All zeroes if there are none.
struct pk_tables_header kernel_read_header(const struct kernel *kernel, uint64_t generation);
void kernel_withdraw(struct kernel *kernel, const uint64_t *generations, size_t count);
