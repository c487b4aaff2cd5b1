#include "base/json.h"

#include <stdio.h>

#include "base/text.h"

#define LARGEST_EXACT 9007199254740992.0

void json_free(cJSON **json)
{
    cJSON_Delete(*json);
    *json = NULL;
}

cJSON *json_object(void)
{
    return must(cJSON_CreateObject());
}

cJSON *json_array(void)
{
    return must(cJSON_CreateArray());
}

cJSON *json_copy(const cJSON *json)
{
    return must(cJSON_Duplicate(json, true));
}

cJSON *json_member(const cJSON *object, const char *key)
{
    // Reading a log is mostly this, and the first byte spares nearly all the comparisons.
    for (cJSON *member = cJSON_IsObject(object) ? object->child : NULL; member; member = member->next)
        if (member->string && *member->string == *key && text_equal(member->string, key))
            return member;
    return NULL;
}

const char *json_string(const cJSON *object, const char *key, const char *fallback)
{
    const char *text = cJSON_GetStringValue(json_member(object, key));
    return text ? text : fallback;
}

long long json_count(const cJSON *object, const char *key, long long fallback)
{
    const cJSON *member = json_member(object, key);
    if (!cJSON_IsNumber(member) || !(member->valuedouble >= 0 && member->valuedouble <= LARGEST_EXACT))
        return fallback;
    return (long long)member->valuedouble;
}

bool json_is_true(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_member(object, key));
}

char *json_raw_string(const cJSON *object, const char *key)
{
    const char *text = json_string(object, key, NULL);
    return text ? text_unescaped(text) : NULL;
}

void json_raw_strings(const cJSON *object, const char *key, strings *list)
{
    json_each(item, json_member(object, key))
        if (cJSON_IsString(item))
            strings_keep(list, text_unescaped(item->valuestring));
}

cJSON *json_set(cJSON *object, const char *key, cJSON *value)
{
    // Parsed text can have a key more than once, and a look-up finds the first.
    for (cJSON *old; (old = cJSON_DetachItemFromObjectCaseSensitive(object, key));)
        cJSON_Delete(old);
    cJSON_AddItemToObject(object, key, must(value));
    return value;
}

static cJSON *escaped_string(const char *text)
{
    AUTO_FREE char *escaped = text_escaped(text);
    return must(cJSON_CreateString(escaped));
}

void json_set_string(cJSON *object, const char *key, const char *text)
{
    if (text)
        json_set(object, key, escaped_string(text));
}

void json_set_count(cJSON *object, const char *key, long long count)
{
    json_set(object, key, cJSON_CreateNumber((double)count));
}

void json_set_bool(cJSON *object, const char *key, bool value)
{
    json_set(object, key, cJSON_CreateBool(value));
}

void json_set_strings(cJSON *object, const char *key, char *const *items, size_t count)
{
    cJSON *array = json_set(object, key, cJSON_CreateArray());
    for (size_t index = 0; index < count; index++)
        cJSON_AddItemToArray(array, escaped_string(items[index]));
}

void json_copy_member(cJSON *to, const cJSON *from, const char *key)
{
    const cJSON *member = json_member(from, key);
    if (member)
        json_set(to, key, cJSON_Duplicate(member, true));
}

void json_copy_members(cJSON *to, const cJSON *from, const char *const *keys)
{
    for (; *keys; keys++)
        json_copy_member(to, from, *keys);
}

cJSON *json_set_array(cJSON *object, const char *key)
{
    return json_set(object, key, json_array());
}

cJSON *json_append(cJSON *array, cJSON *item)
{
    cJSON_AddItemToArray(array, must(item));
    return item;
}

void json_sort(cJSON *array, int (*compare)(const void *, const void *))
{
    AUTO_VECTOR VECTOR(cJSON *) items = { 0 };
    while (array->child)
        vector_push(&items, cJSON_DetachItemFromArray(array, 0));
    vector_sort(&items, compare);
    vector_each(item, &items)
        json_append(array, *item);
}

cJSON *json_section(cJSON *object, const char *key)
{
    cJSON *section = json_member(object, key);
    return cJSON_IsObject(section) ? section : json_set(object, key, json_object());
}

char *json_text(const cJSON *json)
{
    return must(cJSON_PrintUnformatted(json));
}

void json_print(const cJSON *json)
{
    AUTO_FREE char *text = json_text(json);
    json_print_text(text);
}

void json_print_text(const char *text)
{
    AUTO_FREE char *shown = text_json_for_terminal(text);
    puts(shown);
}

char *json_command_line(const cJSON *object, const char *key)
{
    AUTO_STRINGS strings words = {0};
    json_raw_strings(object, key, &words);
    struct buffer line = {0};
    vector_each(word, &words) {
        AUTO_FREE char *quoted = text_for_shell(*word);
        buffer_format(&line, "%s%s", word == words.items ? "" : " ", quoted);
    }
    return buffer_take(&line);
}
