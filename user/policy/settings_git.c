#include "base/error.h"
#include "policy/git_formats.h"
#include "policy/settings.h"

static void add_quoted(struct buffer *text, const char *start, size_t length)
{
    buffer_add_byte(text, '"');
    for (const char *at = start; at < start + length; at++) {
        if (strchr("\"\\\n", *at))
            buffer_add_byte(text, '\\');
        buffer_add_byte(text, (char)(*at == '\n' ? 'n' : *at));
    }
    buffer_add_byte(text, '"');
}

// `key` is "section.name" or "section.subsection.name".
static void add_heading(struct buffer *text, const char *key, const char *previous)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    size_t length = (size_t)(last + 1 - key);
    if (strncmp(key, previous, length) == 0 && !strchr(previous + length, '.'))
        return;
    buffer_format(text, "[%.*s%s", (int)(first - key), key, first < last ? " " : "");
    if (first < last)
        add_quoted(text, first + 1, (size_t)(last - first - 1));
    buffer_add_string(text, "]\n");
}

void settings_add_git(struct buffer *text, const char *key, const char *value, const char *previous)
{
    add_heading(text, key, previous);
    buffer_format(text, "\t%s = ", strrchr(key, '.') + 1);
    add_quoted(text, value, strlen(value));
    buffer_add_byte(text, '\n');
}

int settings_scan_git(struct settings_copy *copy, const char *text)
{
    AUTO_GIT_SETTINGS git_settings settings = {0};
    if (git_config_parse(text, &settings) < 0)
        return fail(EINVAL, "git would refuse a line of it");
    const char *previous = "";
    vector_each(setting, &settings) {
        if (!settings_keep(copy, setting->key, strrchr(setting->key, '.') + 1, setting->value))
            continue;
        settings_add_git(&copy->text, setting->key, setting->value, previous);
        previous = setting->key;
    }
    return 0;
}
