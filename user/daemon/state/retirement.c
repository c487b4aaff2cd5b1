#include "daemon/state/retirement.h"

#include <bpf/bpf.h>

#include "base/clock.h"

#define RETIREMENT_NS (5 * NS_PER_SECOND)

struct retired {
    uint64_t generation;
    uint64_t since_ns;
    uid_t owner;
    size_t bytes; // Still counted against the owner's quota.
};

static VECTOR(struct retired) waiting;

typedef VECTOR(uint64_t) generation_list;

static void list_chain(uint64_t generation, generation_list *list)
{
    while (generation) {
        struct pk_tables_header header = kernel_read_header(&picketd.kernel, generation);
        vector_push(list, generation);
        generation = header.successor;
        if (!generation && header.ceiling)
            vector_push(list, header.ceiling);
    }
}

void retirement_add(uint64_t generation, uid_t owner, size_t bytes)
{
    AUTO_VECTOR generation_list chain = {0};
    list_chain(generation, &chain);
    vector_each(link, &chain)
        vector_push(&waiting, {*link, clock_since_boot(), owner, link == chain.items ? bytes : 0});
}

void retirement_withdraw_due(void)
{
    uint64_t now = clock_since_boot();
    AUTO_VECTOR generation_list due = {0};
    size_t kept = 0;
    vector_each(retired, &waiting) {
        if (now - retired->since_ns >= RETIREMENT_NS)
            vector_push(&due, retired->generation);
        else
            waiting.items[kept++] = *retired;
    }
    waiting.count = kept;
    kernel_withdraw(&picketd.kernel, due.items, due.count);
}

void retirement_add_unused(void)
{
    AUTO_VECTOR generation_list used = {0};
    each_sandbox(sandbox) {
        list_chain(sandbox->shared->generation, &used);
        vector_push(&used, sandbox->shared->fleet_ceiling);
        vector_push(&used, sandbox->shared->audited_ceiling);
    }
    uint64_t generation;
    for (const uint64_t *previous = NULL;
         bpf_map_get_next_key(picketd.kernel.maps[MAP_GENERATIONS], previous, &generation) == 0;
         previous = &generation) {
        bool is_used = false;
        vector_each(link, &used)
            is_used |= *link == generation;
        if (!is_used)
            vector_push(&waiting, {generation, clock_since_boot()});
    }
}

size_t retirement_bytes_of(uid_t owner)
{
    size_t bytes = 0;
    vector_each(retired, &waiting)
        bytes += retired->owner == owner ? retired->bytes : 0;
    return bytes;
}
