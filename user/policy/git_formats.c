#include "policy/git_formats.h"

#include <ctype.h>
#include <endian.h>
#include <sha1.h>
#include <sodium.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

#define POINTER_PREFIX "gitdir: "
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r"

// The end of the text reads as the end of a line, and so does CR LF.
static char next(const char **at)
{
    *at += text_starts_with(*at, "\r\n");
    if (!**at)
        return '\n';
    return *(*at)++;
}

static void read_name(const char **at, const char *punctuation, struct buffer *name)
{
    for (; isalnum((unsigned char)**at) || (**at && strchr(punctuation, **at)); (*at)++)
        buffer_add_byte(name, (char)tolower((unsigned char)**at));
}

static bool read_subsection(const char **at, struct buffer *section)
{
    buffer_add_byte(section, '.');
    for (char byte; (byte = next(at)) != '"'; buffer_add_byte(section, byte))
        if (byte == '\n' || (byte == '\\' && (byte = next(at)) == '\n'))
            return false;
    return true;
}

static bool read_section(const char **at, struct buffer *section)
{
    buffer_truncate(section, 0);
    read_name(at, "-.", section);
    size_t blanks = strspn(*at, BLANKS);
    *at += blanks;
    if (blanks && (next(at) != '"' || !read_subsection(at, section)))
        return false;
    return next(at) == ']' && section->length;
}

static bool read_escape(const char **at, struct buffer *value)
{
    static const char written[] = "tbn\\\"", meant[] = "\t\b\n\\\"";
    char byte = next(at);
    const char *escape = strchr(written, byte);
    if (escape)
        buffer_add_byte(value, meant[escape - written]);
    return escape || byte == '\n';
}

static bool read_value(const char **at, struct buffer *value)
{
    size_t length = 0; // Without the blanks at its end.
    bool is_quoted = false;
    for (char byte; (byte = next(at)) != '\n';) {
        if (!is_quoted && (byte == '#' || byte == ';')) {
            *at = strchrnul(*at, '\n');
            continue;
        }
        if (!is_quoted && strchr(BLANKS, byte)) {
            buffer_add(value, &byte, value->length != 0);
            continue;
        }
        if (byte == '"')
            is_quoted = !is_quoted;
        else if (byte != '\\')
            buffer_add_byte(value, byte);
        else if (!read_escape(at, value))
            return false;
        length = value->length;
    }
    buffer_truncate(value, length);
    return !is_quoted;
}

static bool read_setting(const char **at, const struct buffer *section, git_settings *settings)
{
    AUTO_BUFFER struct buffer key = {0};
    AUTO_BUFFER struct buffer value = {0};
    buffer_format(&key, "%s.", buffer_text(section));
    read_name(at, "-", &key);
    *at += strspn(*at, " \t");
    char byte = next(at);
    if (byte == '\n')
        buffer_add_string(&value, "true");
    else if (byte != '=' || !read_value(at, &value))
        return false;
    vector_push(settings, {buffer_take(&key), buffer_take(&value)});
    return true;
}

int git_config_parse(const char *text, git_settings *settings)
{
    AUTO_BUFFER struct buffer section = {0};
    const char *at = text + (text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    while (*(at += strspn(at, BLANKS "\n"))) {
        bool is_sound = true;
        if (*at == '#' || *at == ';')
            at = strchrnul(at, '\n');
        else if (isalpha((unsigned char)*at))
            is_sound = read_setting(&at, &section, settings);
        else
            is_sound = next(&at) == '[' && read_section(&at, &section);
        if (!is_sound)
            return fail(EINVAL, "it is not in git's settings format");
    }
    return 0;
}

void git_settings_free(git_settings *settings)
{
    vector_each(setting, settings) {
        free(setting->key);
        free(setting->value);
    }
    free(settings->items);
    *settings = (git_settings){0};
}

void git_object_id(const char *type, const struct buffer *body, enum git_hash hash, unsigned char *id)
{
    AUTO_BUFFER struct buffer object = {0};
    buffer_format(&object, "%s %zu", type, body->length);
    buffer_add_byte(&object, '\0');
    buffer_add(&object, body->bytes, body->length);
    if (hash == GIT_SHA256_BYTES) {
        crypto_hash_sha256(id, (const unsigned char *)object.bytes, object.length);
        return;
    }
    SHA1_CTX state;
    SHA1Init(&state);
    SHA1Update(&state, (const unsigned char *)object.bytes, object.length);
    SHA1Final(id, &state);
}

char *git_pointer_target(const char *text)
{
    if (!text_starts_with(text, POINTER_PREFIX))
        return NULL;
    text += strlen(POINTER_PREFIX);
    return must(strndup(text, strcspn(text, "\r\n")));
}

#define INDEX_HEADER_BYTES 12
#define INDEX_STAT_BYTES 40
#define INDEX_EXTENDED 0x4000
#define INDEX_NAME_MASK 0xfff

// Version 4 says how much of the previous name to drop, in a number of seven bits a byte.
static size_t read_dropped(const unsigned char **at, const unsigned char *end)
{
    size_t dropped = **at & 0x7f;
    while (*(*at)++ & 0x80 && *at < end)
        dropped = (dropped + 1) << 7 | (**at & 0x7f);
    return dropped;
}

// The file does not say how long its ids are. With the wrong length, a name soon disagrees with its flags.
static bool search_with(const unsigned char *bytes, size_t length, enum git_hash hash,
                        git_index_match *matches, void *context)
{
    uint32_t header[3];
    memcpy(header, bytes, sizeof header);
    bool is_compressed = be32toh(header[1]) == 4;
    AUTO_BUFFER struct buffer name = {0};
    const unsigned char *at = bytes + INDEX_HEADER_BYTES, *end = bytes + length;
    for (uint32_t left = be32toh(header[2]); left && end - at > INDEX_STAT_BYTES + 2 * hash; left--) {
        const unsigned char *entry = at;
        at += INDEX_STAT_BYTES + hash;
        unsigned flags = at[0] << 8 | at[1];
        at += flags & INDEX_EXTENDED ? 4 : 2;
        size_t fixed = (size_t)(at - entry);
        size_t dropped = is_compressed ? read_dropped(&at, end) : name.length;
        size_t added = strnlen((const char *)at, (size_t)(end - at));
        buffer_truncate(&name, name.length - MIN(dropped, name.length));
        buffer_add(&name, at, added);
        if ((flags & INDEX_NAME_MASK) != MIN(name.length, INDEX_NAME_MASK))
            return false;
        if (matches(name.bytes, entry, fixed, context))
            return true;
        size_t size = (size_t)(at - entry) + added + 1;
        at = entry + MIN(is_compressed ? size : roundup(size, 8), (size_t)(end - entry));
    }
    return false;
}

bool git_index_search(const char *bytes, size_t length, git_index_match *matches, void *context)
{
    return length > INDEX_HEADER_BYTES && memcmp(bytes, "DIRC", 4) == 0 &&
           (search_with((const unsigned char *)bytes, length, GIT_SHA1_BYTES, matches, context) ||
            search_with((const unsigned char *)bytes, length, GIT_SHA256_BYTES, matches, context));
}

static bool is_within(const char *name, const unsigned char *fields, size_t length, void *path)
{
    return path_is_within(name, path);
}

bool git_index_lists(const char *bytes, size_t length, const char *path)
{
    return git_index_search(bytes, length, is_within, (void *)path);
}
