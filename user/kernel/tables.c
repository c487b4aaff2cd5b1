#include <bpf/bpf.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "kernel/kernel.h"

int kernel_publish(struct kernel *kernel, const struct pk_tables_header *tables, uint64_t *generation)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_INNER_MAP | BPF_F_MMAPABLE);
    __u32 count = tables->bytes / PK_PAGE_BYTES;
    AUTO_CLOSE int pages =
        bpf_map_create(BPF_MAP_TYPE_ARRAY, "picket_tables", sizeof(__u32), PK_PAGE_BYTES, count, &options);
    // Mapping the pages to fill them would cost more than the copy.
    AUTO_FREE __u32 *keys = allocate(count * sizeof *keys);
    for (__u32 key = 0; key < count; key++)
        keys[key] = key;
    if (pages < 0 || bpf_map_update_batch(pages, keys, tables, &count, NULL) < 0)
        return fail_errno("cannot make room in the kernel for the policy");

    return bpf_map_freeze(pages) < 0 ? fail_errno("cannot publish the policy")
                                     : kernel_publish_again(kernel, pages, generation);
}

int kernel_publish_again(struct kernel *kernel, int pages, uint64_t *generation)
{
    // The clock keeps generations unique across daemons.
    static uint64_t latest;
    uint64_t now = clock_since_boot();
    *generation = latest = MAX(latest + 1, now);
    if (bpf_map_update_elem(kernel->maps[MAP_GENERATIONS], generation, &pages, BPF_NOEXIST) < 0)
        return errno == E2BIG
                   ? fail(ENOSPC, "the host's limit of %d sets of tables is reached", PK_MAX_GENERATIONS)
                   : fail_errno("cannot publish the policy");
    return 0;
}

int kernel_open_tables(const struct kernel *kernel, uint64_t generation)
{
    __u32 id;
    return bpf_map_lookup_elem(kernel->maps[MAP_GENERATIONS], &generation, &id) < 0
               ? -errno
               : bpf_map_get_fd_by_id(id);
}

struct pk_tables_header kernel_read_header(const struct kernel *kernel, uint64_t generation)
{
    union {
        struct pk_tables_header header;
        char bytes[PK_PAGE_BYTES];
    } page;
    AUTO_CLOSE int pages = kernel_open_tables(kernel, generation);
    return pages >= 0 && bpf_map_lookup_elem(pages, &(__u32){0}, &page) == 0 ? page.header
                                                                             : (struct pk_tables_header){0};
}

const struct pk_tables_header *kernel_map_tables(const struct kernel *kernel, uint64_t generation)
{
    AUTO_CLOSE int pages = kernel_open_tables(kernel, generation);
    size_t bytes = (size_t)kernel_map_shape(pages).max_entries * PK_PAGE_BYTES;
    void *memory = mmap(NULL, bytes, PROT_READ, MAP_SHARED, pages, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void kernel_close_tables(const struct pk_tables_header **tables)
{
    if (*tables)
        munmap((void *)*tables, (*tables)->bytes);
    *tables = NULL;
}

// One call for all: each waits for every running BPF program to finish.
void kernel_withdraw(struct kernel *kernel, const uint64_t *generations, size_t count)
{
    for (size_t done = 0; done < count;) {
        __u32 deleted = (__u32)(count - done);
        int result = bpf_map_delete_batch(kernel->maps[MAP_GENERATIONS], generations + done, &deleted, NULL);
        done += deleted + (result < 0);
    }
}
