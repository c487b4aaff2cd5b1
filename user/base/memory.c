#include "base/memory.h"

#include <stdio.h>
#include <string.h>

void *must(void *pointer)
{
    if (!pointer) {
        fputs("picket: out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *allocate(size_t bytes)
{
    return must(calloc(1, bytes ? bytes : 1));
}

char *copy_string(const char *text)
{
    return must(strdup(text));
}

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = needed > 2 * *capacity ? needed + 7 : 2 * *capacity + 1;
    return must(reallocarray(items, *capacity, item_bytes));
}

char *strings_keep(strings *list, char *text)
{
    vector_push(list, text);
    return text;
}

void strings_add_copies(strings *list, const strings *others)
{
    vector_each(text, others)
        strings_add(list, *text);
}

void strings_add(strings *list, const char *text)
{
    vector_push(list, copy_string(text));
}

bool strings_contain(const strings *list, const char *text)
{
    vector_each(item, list)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}

void strings_add_unique(strings *list, const char *text)
{
    if (!strings_contain(list, text))
        strings_add(list, text);
}

void strings_free(strings *list)
{
    vector_each(item, list)
        free(*item);
    free(list->items);
    *list = (strings){0};
}
