#include "policy/facts.h"

#include "base/files.h"
#include "base/text.h"
#include "event/notation.h"
#include "policy/inputs.h"

#define MAX_JSON_BYTES (1 << 20)

static struct facts *in_use;

struct facts *facts_use(struct facts *facts)
{
    struct facts *outer = in_use;
    in_use = facts;
    inputs_forget_stats();
    return outer;
}

void facts_restore(struct facts **outer)
{
    in_use = *outer;
    inputs_forget_stats();
}

struct fact *facts_about(struct facts *facts, const char *path)
{
    return intern_item(&facts->paths, &facts->about, path, strlen(path) + 1);
}

const struct fact *facts_find(const struct facts *facts, const char *path)
{
    uint32_t number;
    return intern_find(&facts->paths, path, strlen(path) + 1, &number) ? &facts->about.items[number] : NULL;
}

// NULL if the host is to be asked.
static const struct fact *recall(const char *path, unsigned aspect)
{
    if (!in_use || !in_use->is_recorded)
        return NULL;
    struct fact *fact = facts_about(in_use, path);
    fact->known |= in_use->is_whole ? aspect : 0;
    fact->wanted |= aspect & ~fact->known;
    return fact;
}

// With no facts in use, nothing would end the scope of the stat cache.
static const struct cached_stat *look_at(const char *root, const char *path)
{
    if (!in_use)
        inputs_forget_stats();
    AUTO_FREE char *outside = root ? format_string("%s%s", root, path) : NULL;
    return inputs_lstat(root ? outside : path);
}

struct fact facts_stat(const char *root, const char *path)
{
    const struct fact *recalled = recall(path, FACT_STATUS);
    if (recalled)
        return *recalled;
    const struct cached_stat *seen = look_at(root, path);
    struct fact unkept = {0}, *fact = in_use && seen->mode ? facts_about(in_use, path) : &unkept;
    fact->mode = seen->mode;
    fact->uid = seen->uid;
    if (seen->inode) {
        fact->inode = seen->inode;
        fact->size = seen->size;
    }
    return *fact;
}

struct fact facts_stat_file(const char *root, const char *path)
{
    struct fact found = facts_stat(root, path);
    if (!S_ISREG(found.mode) || found.inode || recall(path, 0))
        return found;
    AUTO_FREE char *outside = path_in_root(root, path);
    struct fact *fact = in_use ? facts_about(in_use, path) : &found;
    inputs_file_id(outside, &fact->inode, &fact->size);
    return *fact;
}

char *facts_link(const char *root, const char *path)
{
    const struct fact *recalled = recall(path, FACT_LINK);
    const char *link = recalled ? recalled->link : look_at(root, path)->link;
    struct fact *fact = link && in_use && !recalled ? facts_about(in_use, path) : NULL;
    if (fact && !fact->link)
        fact->link = copy_string(link);
    return link ? copy_string(link) : NULL;
}

void facts_extract(const char *root, const char *path, size_t limit,
                   void (*extract)(char *text, strings *extracts), strings *extracts)
{
    const struct fact *recalled = recall(path, 0);
    if (recalled) {
        strings_add_copies(extracts, &recalled->extracts);
        return;
    }
    AUTO_FREE char *outside = path_in_root(root, path);
    AUTO_BUFFER struct buffer text = {0};
    inputs_read(outside, limit, &text);
    if (text.length)
        extract(text.bytes, extracts);
    struct fact *fact = in_use && extracts->count ? facts_about(in_use, path) : NULL;
    if (fact && !fact->extracts.count)
        strings_add_copies(&fact->extracts, extracts);
}

bool facts_recall_found(const char *search, strings *paths)
{
    if (!in_use || !(in_use->is_recorded || in_use->is_searched))
        return false;
    for (uint32_t number = 0; number < in_use->about.count; number++)
        if (strings_contain(&in_use->about.items[number].found_by, search))
            strings_add(paths, intern_get(&in_use->paths, number, NULL));
    return true;
}

void facts_note_found(const char *search, const char *path)
{
    if (in_use)
        strings_add_unique(&facts_about(in_use, path)->found_by, search);
}

static cJSON *fact_to_json(const struct fact *fact)
{
    cJSON *json = json_object();
    json_set_string(json, "link", fact->link);
    AUTO_FREE char *mode = fact->mode ? format_string("%o", fact->mode) : NULL;
    AUTO_FREE char *id = fact->inode ? file_id_format(fact->inode, fact->size) : NULL;
    json_set_string(json, "mode", mode);
    json_set_string(json, "fileId", id);
    if (fact->uid)
        json_set_count(json, "uid", fact->uid);
    if (fact->extracts.count)
        json_set_strings(json, "extracts", fact->extracts.items, fact->extracts.count);
    if (fact->found_by.count)
        json_set_strings(json, "foundBy", fact->found_by.items, fact->found_by.count);
    return json;
}

static cJSON *describe(const struct facts *facts, bool only_found)
{
    cJSON *json = json_object();
    for (uint32_t number = 0; number < facts->about.count; number++) {
        const struct fact *fact = &facts->about.items[number];
        if (only_found && !fact->found_by.count)
            continue;
        AUTO_FREE char *path = text_escaped(intern_get(&facts->paths, number, NULL));
        cJSON_AddItemToObject(json, path, fact_to_json(fact));
    }
    return json;
}

cJSON *facts_found_to_json(const struct facts *facts)
{
    return describe(facts, true);
}

void facts_found_from_json(const cJSON *json, struct facts *facts)
{
    facts->is_searched = true;
    json_each(item, cJSON_IsObject(json) ? json : NULL) {
        AUTO_FREE char *path = text_unescaped(item->string);
        if (*path == '/')
            json_raw_strings(item, "foundBy", &facts_about(facts, path)->found_by);
    }
}

cJSON *facts_to_json(const struct facts *facts)
{
    AUTO_JSON cJSON *json = describe(facts, false);
    AUTO_FREE char *text = json_text(json);
    return strlen(text) > MAX_JSON_BYTES ? NULL : TAKE(json);
}

void facts_from_json(const cJSON *json, struct facts *facts)
{
    *facts = (struct facts){.is_recorded = true, .is_whole = cJSON_IsObject(json)};
    json_each(item, facts->is_whole ? json : NULL) {
        AUTO_FREE char *path = text_unescaped(item->string);
        struct fact *fact = facts_about(facts, path);
        if (!fact->link)
            fact->link = json_raw_string(item, "link");
        fact->mode = (mode_t)strtoul(json_string(item, "mode", ""), NULL, 8);
        fact->uid = (uid_t)json_count(item, "uid", 0);
        file_id_parse(json_string(item, "fileId", ""), &fact->inode, &fact->size);
        json_raw_strings(item, "extracts", &fact->extracts);
        fact->known = FACT_LINK | (fact->mode ? FACT_STATUS : 0);
        if (*path == '/')
            json_raw_strings(item, "foundBy", &fact->found_by);
    }
}

void facts_free(struct facts *facts)
{
    vector_each(fact, &facts->about) {
        free(fact->link);
        strings_free(&fact->extracts);
        strings_free(&fact->found_by);
    }
    free(facts->about.items);
    intern_free(&facts->paths);
    *facts = (struct facts){0};
}
