#include "daemon/state/restrict_fs.h"

#include <bpf/bpf.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/cgroup.h"

// Ids of systemd's maps, from a cgroup's id to a map of file systems. It makes a new one when it re-executes.
static VECTOR(__u32) maps;

// It pins none, so they are found by name. Ids only grow, and so each map is looked at once.
static int find_maps(void)
{
    static __u32 newest;
    for (__u32 id; bpf_map_get_next_id(newest, &id) == 0; newest = id) {
        AUTO_CLOSE int map = bpf_map_get_fd_by_id(id);
        struct bpf_map_info shape = {0};
        if (map != -ENOENT && (map < 0 || bpf_obj_get_info_by_fd(map, &shape, &(__u32){sizeof shape}) < 0))
            return fail_errno("cannot look at the BPF map %u", id);
        if (shape.type == BPF_MAP_TYPE_HASH_OF_MAPS && shape.key_size == sizeof(uint64_t) &&
            text_equal(shape.name, "cgroup_hash"))
            vector_push(&maps, id);
    }
    return errno == ENOENT ? 0 : fail_errno("cannot list the BPF maps");
}

int restrict_fs_copy(const char *caller, uint64_t to)
{
    AUTO_CLOSE int callers = cgroup_open(caller);
    TRY(callers);
    uint64_t from = cgroup_id(callers);
    TRY(find_maps());
    vector_each(id, &maps) {
        AUTO_CLOSE int map = bpf_map_get_fd_by_id(*id);
        __u32 list_id = 0;
        int found = map < 0 ? map : bpf_map_lookup_elem(map, &from, &list_id);
        if (found == -ENOENT)
            continue;
        AUTO_CLOSE int list = found < 0 ? found : bpf_map_get_fd_by_id(list_id);
        if (list < 0 || bpf_map_update_elem(map, &to, &list, BPF_ANY) < 0)
            return fail_errno("cannot give the sandbox its caller's RestrictFileSystems=");
    }
    return 0;
}

void restrict_fs_forget(uint64_t cgroup)
{
    find_maps();
    vector_each(id, &maps) {
        AUTO_CLOSE int map = bpf_map_get_fd_by_id(*id);
        // A deletion waits for an RCU grace period, even if there is nothing to delete.
        if (map >= 0 && bpf_map_lookup_elem(map, &cgroup, &(__u32){0}) == 0)
            bpf_map_delete_elem(map, &cgroup);
    }
}
