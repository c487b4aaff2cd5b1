#include "fleet/overlap.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "event/reader.h"

// Twice what can be live on a host, so only those whose end never came are forgotten.
#define MOST_SANDBOXES 2048

static void forget(overlaps *sandboxes, struct counted_sandbox *sandbox)
{
    free(sandbox->starts.items);
    memmove(sandbox, sandbox + 1,
            (size_t)(sandboxes->items + --sandboxes->count - sandbox) * sizeof *sandbox);
}

static struct counted_sandbox *find(overlaps *sandboxes, const char *id)
{
    vector_each(sandbox, sandboxes)
        if (*sandbox->id == *id && text_equal(sandbox->id, id))
            return sandbox;
    if (sandboxes->count == MOST_SANDBOXES)
        forget(sandboxes, sandboxes->items);
    struct counted_sandbox fresh = {0};
    snprintf(fresh.id, sizeof fresh.id, "%s", id);
    vector_push(sandboxes, fresh);
    return &sandboxes->items[sandboxes->count - 1];
}

static struct amounts amounts_of(const cJSON *record)
{
    uint64_t count = (uint64_t)json_count(record, "count", 0);
    if (record_is(record, "loss", NULL))
        return (struct amounts){(uint64_t)json_count(record, "links", 1), count,
                                (uint64_t)json_count(record, "allowed", 0)};
    const char *verdict = json_string(record, "verdict", NULL);
    bool is_denied = verdict && text_equal(verdict, "deny");
    return (struct amounts){1, is_denied ? count : 0, verdict && !is_denied ? count : 0};
}

static struct amounts less(struct amounts whole, struct amounts part)
{
    return (struct amounts){whole.links - MIN(whole.links, part.links),
                            whole.denials - MIN(whole.denials, part.denials),
                            whole.allowed - MIN(whole.allowed, part.allowed)};
}

// A pruned run starts with a segment or after a record that is kept, so only those places are remembered.
struct amounts overlaps_add(overlaps *sandboxes, const cJSON *record, uint64_t segment)
{
    struct counted_sandbox *sandbox = find(sandboxes, json_string(record, "sandbox", ""));
    struct amounts own = amounts_of(record);
    uint64_t link = (uint64_t)json_count(record, "link", 0), link_before = link - MIN(link, own.links);
    if (!link || record_is(record, "sandbox", NULL) || record_is(record, "alert", NULL)) {
        sandbox->segment = 0;
        if (record_is(record, "sandbox", "end") || !sandbox->starts.count)
            forget(sandboxes, sandbox);
        return own;
    }
    size_t first = sandbox->starts.count;
    while (own.links > 1 && first && sandbox->starts.items[first - 1].link >= link_before)
        first--;
    if (first < sandbox->starts.count) {
        own = less(own, less(sandbox->counted, sandbox->starts.items[first].before));
        sandbox->starts.count = first + 1;
    } else if (sandbox->segment != segment) {
        vector_push(&sandbox->starts, (struct run_start){link_before, sandbox->counted});
    }
    sandbox->segment = segment;
    sandbox->counted.links += own.links;
    sandbox->counted.denials += own.denials;
    sandbox->counted.allowed += own.allowed;
    return own;
}

void overlaps_free(overlaps *sandboxes)
{
    vector_each(sandbox, sandboxes)
        free(sandbox->starts.items);
    free(sandboxes->items);
    *sandboxes = (overlaps){0};
}
