// What a cgroup's own processes leave of one of its limits, and so all that its mirror may have.
#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/state/mirror.h"
#include "host/cgroup.h"

#define SHORTEST_SPAN_NS (NS_PER_SECOND / 2)
#define STALE_NS (10 * NS_PER_SECOND)
// The kernel takes no less.
#define LEAST_QUOTA_US 1000
#define LEAST_IO_RATE 2
// A write that waited much longer could hold up the file system's journal, and with it the host.
#define LEAST_IO_SHARE 100

// Two readings of a file of counters.
struct meter {
    uint64_t cgroup;
    const char *file;
    struct {
        uint64_t ns;
        char *text;
    } earlier, later;
};

static VECTOR(struct meter) meters;

static const struct meter *read_meter(int cgroup, const char *file)
{
    uint64_t id = cgroup_id(cgroup), now = clock_since_boot();
    struct meter *meter = NULL;
    size_t kept = 0;
    vector_each(each, &meters) {
        if (now - each->later.ns > STALE_NS) {
            free(each->earlier.text);
            free(each->later.text);
            continue;
        }
        meters.items[kept++] = *each;
        if (each->cgroup == id && text_equal(each->file, file))
            meter = &meters.items[kept - 1];
    }
    meters.count = kept;
    if (!meter) {
        vector_push(&meters, ((struct meter){id, file}));
        meter = &meters.items[kept];
    }
    if (now - meter->later.ns >= SHORTEST_SPAN_NS) {
        free(meter->earlier.text);
        meter->earlier = meter->later;
        meter->later.ns = now;
        meter->later.text = cgroup_read(cgroup, file);
    }
    return meter;
}

// How fast a counter has lately grown, by the second.
static double rate(int cgroup, const char *file, const char *key, const char *name)
{
    const struct meter *meter = read_meter(cgroup, file);
    uint64_t before = cgroup_figure(meter->earlier.text, key, name),
             after = cgroup_figure(meter->later.text, key, name);
    return meter->earlier.text && after > before
               ? (double)(after - before) * NS_PER_SECOND / (double)(meter->later.ns - meter->earlier.ns)
               : 0;
}

static uint64_t less(uint64_t whole, uint64_t taken, uint64_t least)
{
    return MAX(whole - MIN(whole, taken), MIN(whole, least));
}

static uint64_t left_of_io(int cgroup, const char *device, const char *name, uint64_t whole)
{
    AUTO_FREE char *counter = format_string("%c%s", name[0], name[1] == 'b' ? "bytes" : "ios");
    return less(whole, (uint64_t)rate(cgroup, "io.stat", device, counter),
                MAX(LEAST_IO_RATE, whole / LEAST_IO_SHARE));
}

// `key` and `name` are as for `cgroup_figure`, and NULL in a file of one number.
static uint64_t left_of(int cgroup, const char *file, const char *key, const char *name, uint64_t whole)
{
    if (text_equal(file, "io.max") && key && name)
        return left_of_io(cgroup, key, name, whole);
    if (text_equal(file, "memory.max") || text_equal(file, "memory.high"))
        return less(whole, cgroup_memory_held(cgroup), 0);
    AUTO_FREE char *usage = format_string("%.*s.current", (int)(strrchr(file, '.') - file), file);
    AUTO_FREE char *current = cgroup_read(cgroup, usage);
    return less(whole, cgroup_figure(current, key, name), 0);
}

static char *left_of_cpu(int cgroup, const char *setting)
{
    char *rest;
    uint64_t quota = strtoull(setting, &rest, 10), period = strtoull(rest, NULL, 10);
    if (!quota)
        return copy_string(setting);
    double share = rate(cgroup, "cpu.stat", "usage_usec", NULL) / 1e6;
    return format_string("%" PRIu64 " %" PRIu64,
                         less(quota, (uint64_t)(share * (double)period), LEAST_QUOTA_US), period);
}

char *leftover(int cgroup, const char *file, const char *setting)
{
    if (text_equal(file, "cpu.max"))
        return left_of_cpu(cgroup, setting);
    const char *extension = strrchr(file, '.');
    // cpu.uclamp.max is a speed, which nothing uses up.
    if (!(text_equal(extension, ".max") || text_equal(extension, ".high")) || text_starts_with(file, "cpu."))
        return copy_string(setting);
    AUTO_FREE char *copy = copy_string(setting);
    struct buffer left = {0};
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *key = strchr(line, ' ') ? strsep(&line, " ") : NULL;
        if (key)
            buffer_format(&left, "%s ", key);
        for (char *value; (value = strsep(&line, " "));) {
            const char *name = strchr(value, '=') ? strsep(&value, "=") : NULL;
            if (name)
                buffer_format(&left, "%s=", name);
            if (isdigit((unsigned char)*value))
                buffer_add_number(&left, left_of(cgroup, file, key, name, strtoull(value, NULL, 10)));
            else
                buffer_add_string(&left, value);
            buffer_add_string(&left, line ? " " : rest ? "\n" : "");
        }
    }
    return buffer_take(&left);
}
