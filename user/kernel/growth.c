// Maps that grow. A hash allocates all its buckets at once, so these two start small.
#include <bpf/bpf.h>

#include "base/error.h"
#include "base/files.h"
#include "kernel/pins.h"
#include "shared/exec.h"

#define FIRST_NAMES (2 * PK_NAMES_PER_SANDBOX)
// A task keeps its entry for a while after it has stopped counting towards a limit.
#define TASKS_WITHOUT_OVERFLOW (PK_FIRST_TASKS / 2)

struct bpf_map_info kernel_map_shape(int map)
{
    struct bpf_map_info shape = {0};
    bpf_obj_get_info_by_fd(map, &shape, &(__u32){sizeof shape});
    return shape;
}

static int create_hash(const char *name, __u32 key_size, __u32 value_size, __u32 capacity)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC);
    return bpf_map_create(BPF_MAP_TYPE_HASH, name, key_size, value_size, capacity, &options);
}

// The id of the one map that `holder` holds, or 0.
static __u32 held_id(int holder)
{
    __u32 id;
    return bpf_map_lookup_elem(holder, &(__u32){0}, &id) == 0 ? id : 0;
}

// `map` may be the error from making it.
static int hold(int holder, int map)
{
    return map < 0 ? map : bpf_map_update_elem(holder, &(__u32){0}, &map, BPF_ANY);
}

// The kernel adds tasks with no daemon, so the room has to be there before it can be needed.
int kernel_make_room_for_tasks(struct kernel *kernel)
{
    if (held_id(kernel->maps[MAP_TASK_OVERFLOW]))
        return 0;
    uint64_t total = 0;
    for (const struct pk_sandbox *slot = kernel->slots; slot < kernel->slots + PK_MAX_SANDBOXES; slot++)
        if (slot->serial)
            total += slot->task_limit ? slot->task_limit : PK_OVERFLOW_TASKS;
    if (total <= TASKS_WITHOUT_OVERFLOW)
        return 0;
    AUTO_CLOSE int overflow =
        create_hash("more_tasks", sizeof(__u64), sizeof(struct pk_task), PK_OVERFLOW_TASKS);
    return hold(kernel->maps[MAP_TASK_OVERFLOW], overflow) < 0
               ? fail_errno("cannot make room in the kernel for more processes")
               : 0;
}

static int create_names(__u32 capacity)
{
    return create_hash("names", sizeof(struct pk_name_key), sizeof(struct pk_name), capacity);
}

int kernel_open_names(struct kernel *kernel, bool pinned)
{
    __u32 id = held_id(kernel->maps[MAP_CURRENT_NAMES]);
    if (id) {
        kernel->names = bpf_map_get_fd_by_id(id);
        return kernel->names < 0 ? fail_errno("cannot open the map names") : 0;
    }
    // An older release pinned the map itself, at its full size.
    kernel->names = pinned ? bpf_obj_get(MAP_PINS "/names") : -ENOENT;
    if (kernel->names == -ENOENT)
        kernel->names = create_names(FIRST_NAMES);
    return hold(kernel->maps[MAP_CURRENT_NAMES], kernel->names) < 0 ? fail_errno("cannot make the map names")
                                                                    : 0;
}

// Only the daemon writes to this map, so the copy misses nothing.
static int grow_names(struct kernel *kernel)
{
    struct bpf_map_info shape = kernel_map_shape(kernel->names);
    if (!shape.id || shape.max_entries >= PK_MAX_NAMES)
        return -E2BIG;
    AUTO_CLOSE int larger = create_names(PK_MAX_NAMES);
    TRY(larger);
    struct pk_name_key key;
    struct pk_name name;
    for (__u32 copied = 0; copied < shape.max_entries; copied++) {
        TRY(bpf_map_get_next_key(kernel->names, copied ? &key : NULL, &key));
        TRY(bpf_map_lookup_elem(kernel->names, &key, &name));
        TRY(bpf_map_update_elem(larger, &key, &name, BPF_NOEXIST));
    }
    TRY(hold(kernel->maps[MAP_CURRENT_NAMES], larger));
    close(kernel->names);
    kernel->names = take_descriptor(&larger);
    return 0;
}

int kernel_store_name(struct kernel *kernel, const struct pk_name_key *key, const struct pk_name *name)
{
    int result = bpf_map_update_elem(kernel->names, key, name, BPF_ANY);
    if (result == -E2BIG && grow_names(kernel) == 0)
        result = bpf_map_update_elem(kernel->names, key, name, BPF_ANY);
    return result < 0 ? fail(-result, "cannot store an answer: %s", strerror(-result)) : 0;
}
