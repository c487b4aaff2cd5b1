#include "daemon/react/displaced.h"

#include "daemon/state/registry.h"

// For each sandbox. Past them, the oldest is dropped.
#define MAX_FINGERPRINTS 2048
#define MAX_KEPT 16
#define MAX_FINGERPRINT_LENGTH 64

struct displaced {
    uint64_t serial;
    cJSON *fingerprints, *kept; // A list, and an object by path.
};

static VECTOR(struct displaced) all;

static void forget_ended(void)
{
    size_t count = 0;
    vector_each(each, &all) {
        if (registry_by_serial(each->serial)) {
            all.items[count++] = *each;
        } else {
            cJSON_Delete(each->fingerprints);
            cJSON_Delete(each->kept);
        }
    }
    all.count = count;
}

static struct displaced *displaced_of(uint64_t serial)
{
    vector_each(each, &all)
        if (each->serial == serial)
            return each;
    return NULL;
}

static void trim(cJSON *items, int most)
{
    if (cJSON_GetArraySize(items) > most)
        cJSON_Delete(cJSON_DetachItemViaPointer(items, items->child));
}

void displaced_note(uint64_t serial, const char *path, const cJSON *report)
{
    const char *fingerprint = json_string(report, "removed", NULL);
    if (!fingerprint || strlen(fingerprint) > MAX_FINGERPRINT_LENGTH)
        return;
    if (!displaced_of(serial)) {
        forget_ended();
        vector_push(&all, {serial, json_array(), json_object()});
    }
    struct displaced *own = displaced_of(serial);
    json_append(own->fingerprints, cJSON_CreateString(fingerprint));
    trim(own->fingerprints, MAX_FINGERPRINTS);
    cJSON_DeleteItemFromObjectCaseSensitive(own->kept, path);
    if (json_member(report, "kept"))
        json_set(own->kept, path, json_copy(json_member(report, "kept")));
    trim(own->kept, MAX_KEPT);
}

void displaced_describe(uint64_t serial, const char *path, cJSON *job)
{
    const struct displaced *own = displaced_of(serial);
    if (!own)
        return;
    json_set(job, "removed", json_copy(own->fingerprints));
    if (json_member(own->kept, path))
        json_set(job, "kept", json_copy(json_member(own->kept, path)));
}
