// The formats that have a setting to a line: npm's, Yarn 1's, Python's INI and Java's properties.
#include "base/text.h"
#include "base/tokens.h"
#include "policy/settings.h"

#define BLANKS " \t"
#define MAX_BARE_KEY_LENGTH 31

struct dialect {
    const char *comments;   // What starts one.
    const char *key_ends;   // Outside quotes.
    bool has_end_comments;  // One can follow a value.
    bool joins_indented;    // A line that is indented deeper goes on with the setting above,
    bool joins_escaped;     // or one that follows a backslash does.
    bool keeps_emptied_key; // A build may fail on a property that is not defined at all.
};

static const char *next_line(const char *at)
{
    return strchr(at, '\n') + 1;
}

static bool ends_in_escape(const char *line)
{
    const char *end = strchr(line, '\n'), *at = end;
    while (at > line && at[-1] == '\\')
        at--;
    return (end - at) % 2;
}

static bool is_comment(const struct dialect *dialect, const char *line)
{
    line += strspn(line, BLANKS);
    return *line == '\n' || strchr(dialect->comments, *line);
}

// Appends the setting that starts at `line`, with the lines that continue it, and returns what follows.
static const char *join_lines(const struct dialect *dialect, const char *line, struct buffer *joined)
{
    size_t indent = strspn(line, BLANKS);
    const char *at = line;
    for (; dialect->joins_escaped && ends_in_escape(at) && *next_line(at); at = next_line(at)) {
        at += strspn(at, BLANKS);
        buffer_add(joined, at, strcspn(at, "\n") - 1);
    }
    at += strspn(at, BLANKS);
    buffer_add(joined, at, strcspn(at, "\n"));
    at = next_line(at);
    // A key that was pasted with its line breaks. In base64, its lines could pass for settings.
    if (token_holds_private_key(joined->bytes) && !strstr(joined->bytes, "-----END")) {
        const char *end = strstr(at, "-----END");
        at = end ? next_line(end) : strchr(at, '\0');
    }
    for (; *at && dialect->joins_indented && (is_comment(dialect, at) || strspn(at, BLANKS) > indent);
         at = next_line(at))
        if (!is_comment(dialect, at))
            buffer_format(joined, "\n%.*s", (int)strcspn(at, "\n"), at);
    return at;
}

// A "#" or ";" in a password does not start a comment, or the address would lose its host and keep the rest.
static void drop_end_comments(const struct dialect *dialect, char *text)
{
    char quote = 0;
    for (char *at = text; *at; at++) {
        bool starts_word = at == text || strchr(BLANKS "=", at[-1]);
        if (quote) {
            at += *at == '\\' && at[1];
            quote = (char)(*at == quote && at[-1] != '\\' ? 0 : quote);
        } else if (starts_word && (*at == '"' || *at == '\'')) {
            quote = *at;
        } else if (strchr(dialect->comments, *at) &&
                   (starts_word || (dialect->has_end_comments && at[strcspn(at, "@ \n")] != '@'))) {
            char *end = strchrnul(at, '\n');
            memmove(at, end, strlen(end) + 1);
            at--;
        }
    }
}

static size_t key_length(const struct dialect *dialect, const char *line)
{
    const char *closing = *line == '"' || *line == '\'' ? strchr(line + 1, *line) : NULL;
    const char *at = closing ? closing : line;
    while (*at && *at != '\n' && !strchr(dialect->key_ends, *at))
        at += *at == '\\' && at[1] ? 2 : 1;
    return (size_t)(at - line);
}

// With no value, a line may be a token that lost its key.
static bool is_bare_key(const char *key)
{
    size_t length = strspn(key, "abcdefghijklmnopqrstuvwxyz-_.");
    return length <= MAX_BARE_KEY_LENGTH && !key[length];
}

// In npm's "//host/:_authToken", a scope's or a host's name says nothing of the value.
static const char *name_in(const char *key)
{
    const char *colon = strrchr(key, ':');
    return colon && colon[1] ? colon + 1 : key;
}

static void add_setting(const struct dialect *dialect, struct settings_copy *copy, const char *section,
                        char *line)
{
    size_t length = key_length(dialect, line);
    AUTO_FREE char *spelt = must(strndup(line, length));
    AUTO_FREE char *name = settings_unquote(spelt);
    name[strcspn(name, "[")] = '\0'; // npm's lists
    AUTO_FREE char *key = settings_join(section, name);
    char *value = line + length + strspn(line + length, BLANKS);
    bool is_assigned = *value && strchr("=:", *value);
    value += is_assigned;
    value += strspn(value, BLANKS);
    bool is_stray =
        !value[strspn(value, "=")] && !is_bare_key(name) && !(is_assigned && dialect->joins_escaped);
    if (is_stray || settings_omit(copy, key))
        copy->has_credential = true;
    else if (settings_keep(copy, key, name_in(name), value))
        buffer_format(&copy->text, "%s\n", line);
    else if (dialect->keeps_emptied_key)
        buffer_format(&copy->text, "%s=\n", spelt);
}

static int scan(const struct dialect *dialect, struct settings_copy *copy, const char *text)
{
    AUTO_FREE char *section = copy_string("");
    for (const char *at = text; *at;) {
        const char *start = at + strspn(at, BLANKS);
        size_t heading = *start == '[' && !dialect->joins_escaped ? strcspn(start, "]\n") : 0;
        if (heading && start[heading] != ']')
            return settings_reject(text, start);
        if (heading) {
            free(section);
            section = must(strndup(start + 1, heading - 1));
            buffer_format(&copy->text, "[%s]\n", section);
        }
        if (heading || is_comment(dialect, at)) {
            at = next_line(at);
            continue;
        }
        AUTO_BUFFER struct buffer line = {0};
        at = join_lines(dialect, at, &line);
        drop_end_comments(dialect, line.bytes);
        add_setting(dialect, copy, section, line.bytes);
    }
    return 0;
}

int settings_scan_npmrc(struct settings_copy *copy, const char *text)
{
    return scan(&(struct dialect){"#;", "=", .has_end_comments = true}, copy, text);
}

int settings_scan_yarnrc(struct settings_copy *copy, const char *text)
{
    return scan(&(struct dialect){"#", BLANKS, .joins_indented = true}, copy, text);
}

int settings_scan_ini(struct settings_copy *copy, const char *text)
{
    return scan(&(struct dialect){"#;", "=:", .joins_indented = true}, copy, text);
}

int settings_scan_properties(struct settings_copy *copy, const char *text)
{
    return scan(&(struct dialect){"#!", "=:" BLANKS, .joins_escaped = true, .keeps_emptied_key = true}, copy,
                text);
}
