#include "policy/settings.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/error.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
// For whoever looks here after a 401. Not in a project's file, where git would take it for a change.
#define NOTE "picket has left the credentials out of this copy."

static const struct format {
    const char *name;
    int (*scan)(struct settings_copy *copy, const char *text);
    const char *note;
} formats[] = {
    {"npmrc", settings_scan_npmrc, "# " NOTE "\n"},
    {"yarnrc", settings_scan_yarnrc, "# " NOTE "\n"},
    {"ini", settings_scan_ini, "# " NOTE "\n"},
    {"properties", settings_scan_properties, "# " NOTE "\n"},
    {"toml", settings_scan_toml, "# " NOTE "\n"},
    {"yaml", settings_scan_yaml, "# " NOTE "\n"},
    {"xml", settings_scan_xml, "<!-- " NOTE " -->\n"},
    {"json", settings_scan_json, ""},
    {"git", settings_scan_git, "# " NOTE "\n"},
};

static const struct format *find_format(const char *name)
{
    for (size_t index = 0; index < ARRAY_LENGTH(formats); index++)
        if (text_equal(formats[index].name, name))
            return &formats[index];
    return NULL;
}

bool settings_format_exists(const char *name)
{
    return find_format(name);
}

// Returns a string to free.
static char *with_plain_lines(const char *text)
{
    struct buffer plain = {0};
    text += text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    while (*text) {
        size_t length = strcspn(text, "\r\n");
        buffer_add(&plain, text, length);
        buffer_add_byte(&plain, '\n');
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
    return buffer_take(&plain);
}

int settings_copy(const cJSON *tool, const struct buffer *original, struct settings_copy *copy)
{
    *copy = (struct settings_copy){tool};
    const struct format *format = find_format(json_string(tool, "format", ""));
    AUTO_FREE char *text = with_plain_lines(buffer_text(original));
    int result = strlen(buffer_text(original)) < original->length ? fail(EINVAL, "it is not UTF-8 text")
                                                                  : format->scan(copy, text);
    if (result < 0)
        settings_copy_free(copy);
    else if (copy->has_credential && !json_is_true(tool, "isOfProject"))
        buffer_add_string(&copy->text, format->note);
    // A comment may hold one, and what could not be scanned may hold anything.
    copy->has_credential = copy->has_credential || result < 0 || settings_text_holds_credential(text);
    return result;
}

void settings_copy_free(struct settings_copy *copy)
{
    vector_each(setting, &copy->kept) {
        free(setting->key);
        free(setting->value);
    }
    free(copy->kept.items);
    buffer_free(&copy->text);
    *copy = (struct settings_copy){0};
}

bool settings_key_is_in(const char *key, const cJSON *patterns)
{
    bool is_in = false;
    json_each(pattern, patterns) {
        bool is_exception = *pattern->valuestring == '!';
        if (is_in == is_exception && fnmatch(pattern->valuestring + is_exception, key, FNM_CASEFOLD) == 0)
            is_in = !is_exception;
    }
    return is_in;
}

char *settings_unquote(const char *text)
{
    struct buffer plain = {0};
    for (text += strspn(text, " \t\n"); *text; text++)
        if (*text != '"' && *text != '\'')
            buffer_add_byte(&plain, *text);
    while (plain.length && isspace((unsigned char)plain.bytes[plain.length - 1]))
        buffer_truncate(&plain, plain.length - 1);
    return buffer_take(&plain);
}

char *settings_join(const char *parent, const char *name)
{
    return format_string("%s%s%s", parent, *parent ? "." : "", name);
}

int settings_reject(const char *text, const char *at)
{
    unsigned line = 1;
    for (; text < at && text[1]; text++)
        line += *text == '\n';
    return fail(EINVAL, "line %u is not in a form that picket knows", line);
}
