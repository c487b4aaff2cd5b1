#include "daemon/react/made_files.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <sodium.h>

// Past these, the oldest is dropped, or the path is not kept.
#define MAX_MADE_FILES 256
#define MAX_PATH_BYTES 1024

static void on_action(struct sandbox *sandbox, const struct action *action, uint64_t count)
{
    const struct pk_event *head = &action->head;
    if (!(head->flags & PK_EVENT_MADE_FILE) || !sandbox || head->class != PK_ALLOWED)
        return;
    AUTO_FREE char *path = action_text(action, head->op == PK_OP_RENAME ? PK_TEXT_OTHER : PK_TEXT_TARGET);
    if (!path || strlen(path) > MAX_PATH_BYTES)
        return;
    AUTO_FREE char *inode = format_string("%" PRIu64, (uint64_t)head->inode);
    AUTO_FREE char *note = format_string("%" PRIu64, (uint64_t)head->size);
    cJSON *file = json_object();
    json_set_string(file, "path", path);
    json_set_string(file, "inode", inode);
    json_set_string(file, "note", note);
    record_set_time(file, "ts", action_wall_ns(action));
    json_set(sandbox->made, path, file);
    if (cJSON_GetArraySize(sandbox->made) > MAX_MADE_FILES)
        cJSON_DeleteItemFromArray(sandbox->made, 0);
}

const struct observer made_files_observer = {.on_action = on_action};

static bool still_stands(uint64_t note)
{
    struct pk_file_notes bucket;
    if (bpf_map_lookup_elem(picketd.kernel.maps[MAP_SECRET_NOTES], &(uint32_t){PK_SECRET_BUCKET(note)},
                            &bucket) < 0)
        return false;
    for (size_t index = 0; index < PK_NOTES_PER_BUCKET; index++)
        if (bucket.notes[index] == note)
            return true;
    return false;
}

bool made_files_describe_shared(const struct sandbox *sandbox, cJSON *members)
{
    struct pk_shared_files files;
    if (bpf_map_lookup_elem(picketd.kernel.maps[MAP_SHARED_FILES], &sandbox->shared->slot, &files) < 0)
        memset(&files, 0xff, sizeof files);
    if (!files.words[0])
        return false;
    char text[2 * sizeof files + 1];
    json_set_string(members, "sharedFiles", sodium_bin2hex(text, sizeof text, (void *)&files, sizeof files));
    return true;
}

void made_files_end(const struct sandbox *sandbox, cJSON *members)
{
    if (made_files_describe_shared(sandbox, members))
        bpf_map_update_elem(picketd.kernel.maps[MAP_SHARED_FILES], &sandbox->shared->slot,
                            &(struct pk_shared_files){0}, BPF_ANY);
    cJSON *own = NULL;
    json_each(file, sandbox->made) {
        if (!still_stands(strtoull(json_string(file, "note", ""), NULL, 10)))
            continue;
        own = own ? own : json_set_array(members, "made");
        cJSON_DeleteItemFromObjectCaseSensitive(json_append(own, json_copy(file)), "note");
    }
}
