// Which of a tool's settings, and which parts of a value, are credentials.
#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "base/tokens.h"
#include "event/redact.h"
#include "policy/credential_names.h"
#include "policy/settings.h"

// In an address of any scheme, a user of this length is taken for a token.
#define LEAST_TOKEN_LENGTH 16
// After a name and no "=", a shorter word is more likely prose or a type.
#define LEAST_LABELLED_LENGTH 6
// How many items of a list before one can make it a password, as a client and its options do.
#define MAX_EARLIER_ITEMS 16
#define BLANKS " \t"
#define WORD_ENDS " \t\n\"'<>"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// These mean a credential wherever they stand, even in a command line.
static bool is_plainly_secret(const char *name)
{
    return text_matches_any(name,
                            STRINGS("*token", "*secret", "*passw*d", "*passphrase", "*smtppass", "*api*key",
                                    "*_auth", "*authident"),
                            FNM_CASEFOLD);
}

static bool is_secret_name(const char *name)
{
    return is_plainly_secret(name) || token_is_named_by(name, strlen(name)) ||
           text_matches_any(name,
                            STRINGS("*token*", "*secret*", "*passw*", "*pass", "*pwd", "*key", "*auth",
                                    "*header", "*headers", "*webhook*", "otp"),
                            FNM_CASEFOLD);
}

// The length of the ${NAME} or $NAME that starts here, or 0. One with a default value is none.
static size_t reference_length(const char *text)
{
    if (*text != '$')
        return 0;
    if (text[1] != '{')
        return isupper((unsigned char)text[1]) ? 1 + strspn(text + 1, CAPITALS "_0123456789") : 0;
    size_t length = 2 + token_name_length(text + 2, '.');
    length += strspn(text + length, ":-?");
    return text[length] == '}' ? length + 1 : 0;
}

static bool is_switch(const char *text, size_t length)
{
    return (length == strlen("true") && !strncasecmp(text, "true", length)) ||
           (length == strlen("false") && !strncasecmp(text, "false", length));
}

static bool hides_nothing(const char *text, size_t length)
{
    return !length || is_switch(text, length) || reference_length(text) == length;
}

// A shell's $(…) and $name are no secrets, but the default in ${name:-…} may be.
static bool is_computed(const char *value)
{
    if (!text_starts_with(value, "${"))
        return *value == '$';
    const char *end = value + strlen("${");
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    end += *end == ':';
    return (*end != '-' && *end != '=') || strchr("$}", end[1]);
}

static void cut(char *start, const char *end)
{
    memmove(start, end, strlen(end) + 1);
}

// Where "user:password@" ends, or NULL if there is none. A password may hold a slash or an apostrophe.
static const char *user_info_end(const char *authority)
{
    size_t length = strcspn(authority, "/" WORD_ENDS);
    const char *at = memrchr(authority, '@', length), *colon = memchr(authority, ':', length);
    if (at || !colon || *authority == '[')
        return at;
    size_t digits = strspn(colon + 1, "0123456789");
    bool is_port = (digits && strchr("/,|" WORD_ENDS, colon[1 + digits])) || reference_length(colon + 1);
    return is_port ? NULL : memrchr(colon, '@', strcspn(colon, BLANKS "\n\"<>"));
}

static bool cut_user_info(char *authority, bool takes_token)
{
    const char *at = user_info_end(authority);
    if (!at)
        return false;
    const char *colon = memchr(authority, ':', (size_t)(at - authority));
    size_t user = (size_t)((colon ? colon : at) - authority);
    bool stands_alone = !colon || colon + 1 == at;
    bool has_token =
        takes_token && stands_alone
            ? !is_computed(authority) && address_user_may_be_token(authority, user)
            : (user >= LEAST_TOKEN_LENGTH || token_length(authority)) && !hides_nothing(authority, user);
    if (!has_token && (!colon || hides_nothing(colon + 1, (size_t)(at - colon - 1))))
        return false;
    cut(authority, at + 1);
    return true;
}

// An address is still needed without its password. Returns whether there was any.
static bool cut_from_addresses(char *text)
{
    bool has_cut = false;
    for (char *at = text; (at = strstr(at, "://"));) {
        at += strlen("://");
        has_cut |= cut_user_info(at, address_takes_token(text, at));
    }
    return has_cut;
}

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-' || byte == '.';
}

// A variable or a JVM's property goes by the names that the environment is stripped by. One that holds a path
// only says where a credential is, but a secret in base64 can start with a slash too.
static bool names_credential(const char *name, const char *value, size_t length)
{
    if (is_plainly_secret(name))
        return true;
    bool is_property = text_starts_with(name, "-D") || text_starts_with(name, "-P");
    if ((!is_property && name[strspn(name, CAPITALS "_0123456789")]) ||
        (length && strchr("/~", *value) && !strcasestr(name, "secret")))
        return false;
    AUTO_FREE char *whole = must(strndup(value, length));
    return setting_is_credential(is_property ? name + strlen("-D") : name, whole);
}

// The next value that is assigned to a secret name, as in -Dproxy.password=… or ?token=…, or NULL.
static char *find_assigned(const char *text, char *from, size_t *length)
{
    for (char *sign = from; (sign = strchr(sign, '=')); sign++) {
        const char *end = sign;
        while (end > text && strchr(BLANKS "\"'", end[-1]))
            end--;
        const char *start = end;
        while (start > text && is_name_byte(start[-1]))
            start--;
        AUTO_FREE char *name = must(strndup(start, (size_t)(end - start)));
        bool is_query = start > text && strchr("?&;", start[-1]);
        char *value = sign + 1 + (end < sign ? strspn(sign + 1, BLANKS) : 0);
        size_t opening = strspn(value, "\\\"'");
        *length = opening + strcspn(value + opening, is_query ? "&" WORD_ENDS : WORD_ENDS);
        if (*length >= opening + strlen("]]") && text_starts_with(value + *length - strlen("]]"), "]]>"))
            *length -= strlen("]]"); // The end of XML's CDATA.
        if (is_computed(value + opening) || hides_nothing(value + opening, *length - opening))
            continue;
        if ((is_query && (is_secret_name(name) || text_equal(name, "sig"))) ||
            names_credential(name, value + opening, *length - opening))
            return value;
    }
    return NULL;
}

// Returns false if one cannot be cut out cleanly, as it is quoted or escaped.
static bool cut_assigned(char *text)
{
    size_t length;
    for (char *value = text; (value = find_assigned(text, value, &length));) {
        if (strcspn(value, "\\\"'") < length)
            return false;
        cut(value, value + length);
    }
    return true;
}

static bool starts_line(const char *text, const char *at)
{
    while (at > text && strchr(BLANKS, at[-1]))
        at--;
    return at == text || at[-1] == '\n';
}

static bool follows_curl(const char *text, const char *at)
{
    const char *start = memrchr(text, '\n', (size_t)(at - text));
    start = start ? start : text;
    return memmem(start, (size_t)(at - start), "curl ", strlen("curl "));
}

// Where the value starts in `name: value`, `name "value"`, `--name value` or a line `A_NAME value`, or NULL.
static const char *find_labelled(const char *text, const char *name, size_t length)
{
    const char *end = name + length + strspn(name + length, "\"'");
    bool has_colon = *end == ':';
    const char *value = end + has_colon + strspn(end + has_colon, BLANKS);
    size_t quotes = strspn(value, "\"'");
    bool is_labelled =
        has_colon || quotes || *name == '-' || (memchr(name, '_', length) && starts_line(text, name));
    return is_labelled && value > end + has_colon ? value + quotes : NULL;
}

// Such a credential cannot be cut out, as what remains would take the next word for it.
static bool labels_credential(const char *text, const char *start, size_t length)
{
    const char *value = length ? find_labelled(text, start, length) : NULL;
    if (!value)
        return false;
    AUTO_FREE char *name = must(strndup(start, length));
    if (text_matches_any(name, STRINGS("-u", "-[a-zA-Z]*u", "--user"), 0) && follows_curl(text, start)) {
        const char *colon = memchr(value, ':', strcspn(value, WORD_ENDS));
        return colon && !is_computed(colon + 1);
    }
    bool is_header = text_matches_any(name, STRINGS("*authorization"), FNM_CASEFOLD);
    if (is_header && value[token_name_length(value, 0)] == ' ')
        value += token_name_length(value, 0) + 1; // The scheme.
    size_t value_length = strcspn(value, WORD_ENDS);
    return isalnum((unsigned char)*value) && value_length >= LEAST_LABELLED_LENGTH &&
           (is_header || names_credential(name, value, value_length));
}

// Line by line, so that a stray quote hides no other. A comment counts, and so does git's "!command".
static bool runs_client_with_secret(const char *text)
{
    AUTO_FREE char *lines = copy_string(text);
    for (char *at = lines; *at; at++) {
        if (text_starts_with(at, "\\\n"))
            at[0] = at[1] = ' ';
        else if (strchr("!#", *at) && (at == lines || strchr(WORD_ENDS "=", at[-1])))
            *at = ' ';
    }
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (strpbrk(line, BLANKS) && redact_finds_client_secret(line))
            return true;
    return false;
}

static bool holds_token(const char *text)
{
    if (token_holds_private_key(text) || strstr(text, "AGE-SECRET-KEY-1") ||
        text_holds_oracle_login("", text) || runs_client_with_secret(text))
        return true;
    for (const char *at = text; *at; at += *at != '\0') {
        // Some run of a certificate's base64 could look like one.
        const char *end = text_starts_with(at, "-----BEGIN CERTIFICATE") ? strstr(at, "-----END") : NULL;
        at = end ? end : at;
        size_t length = token_name_length(at, 0);
        bool is_scheme = text_starts_with(at, "Bearer ") || text_starts_with(at, "Basic ");
        if (token_length(at) || labels_credential(text, at, length) ||
            (is_scheme && token_name_length(at + length + 1, '.') >= LEAST_TOKEN_LENGTH))
            return true;
        at += length;
    }
    return false;
}

bool settings_text_holds_credential(const char *text)
{
    AUTO_FREE char *scratch = copy_string(text);
    return cut_from_addresses(scratch) || find_assigned(scratch, scratch, &(size_t){0}) || holds_token(text);
}

bool settings_omit(struct settings_copy *copy, const char *key)
{
    bool omits =
        settings_key_is_in(key, json_member(copy->tool, "omit")) || settings_text_holds_credential(key);
    copy->has_credential |= omits;
    return omits;
}

// The tables that a key lies in, joined by dots. Returns a string to free.
static char *tables_of(const cJSON *tool, const char *key, const char *name)
{
    const char *format = json_string(tool, "format", "");
    if (text_is_any(format, STRINGS("npmrc", "yarnrc", "properties")))
        return copy_string("");
    // git's own sections are named after addresses, branches and the like.
    if (text_equal(format, "git") &&
        text_matches_any(key,
                         STRINGS("credential.*", "branch.*", "remote.*", "submodule.*", "url.*", "http.*",
                                 "includeif.*", "lfs.*", "filter.*", "diff.*", "merge.*"),
                         0))
        return copy_string("");
    const char *dot = strrchr(key, '.');
    size_t length = dot ? (size_t)(dot - key) : 0;
    // Only in TOML does a dot in a name make a table.
    if (!text_equal(format, "toml") && strlen(name) <= strlen(key))
        length = strlen(key) - strlen(name);
    return must(strndup(key, length));
}

// As in [tokens] github = "…". A table can also be named after a scope, a host or a package, such as "auth",
// so what only describes one of those stays.
static bool is_in_secret_table(const cJSON *tool, const char *key, const char *name, const char *value)
{
    if (settings_key_is_in(key, json_member(tool, "paths")) ||
        text_matches_any(name,
                         STRINGS("path", "version", "branch", "rev", "tag", "opt-level", "replace-with",
                                 "protocol", "git_protocol", "user", "npmPublishAccess"),
                         0))
        return false;
    AUTO_FREE char *tables = tables_of(tool, key, name);
    for (char *rest = tables, *table; (table = strsep(&rest, "."));) {
        if (strcasestr(table, "webhook"))
            return true;
        if (!strstr(value, "://") &&
            (is_plainly_secret(table) || token_is_named_by(table, strlen(table)) ||
             text_matches_any(table, STRINGS("*tokens", "*passwords", "*api*keys", "*headers"),
                              FNM_CASEFOLD)))
            return true;
    }
    return false;
}

static bool is_secret_setting(const cJSON *tool, const char *key, const char *name, const char *value)
{
    AUTO_FREE char *plain = settings_unquote(value);
    return !hides_nothing(plain, strlen(plain)) && !settings_key_is_in(key, json_member(tool, "public")) &&
           (is_secret_name(name) || settings_key_is_in(key, json_member(tool, "secrets")) ||
            text_holds_oracle_login(name, plain) || is_in_secret_table(tool, key, name, plain));
}

// The items of a list may be the words of a command, as in ["--token", "…"].
static bool completes_credential(const struct settings_copy *copy, const char *key, const char *value)
{
    size_t first = copy->kept.count;
    while (first && copy->kept.count - first < MAX_EARLIER_ITEMS &&
           text_equal(copy->kept.items[first - 1].key, key))
        first--;
    if (first == copy->kept.count)
        return false;
    AUTO_BUFFER struct buffer line = {0};
    for (size_t index = first; index < copy->kept.count; index++)
        buffer_format(&line, "%s ", copy->kept.items[index].value);
    AUTO_FREE char *plain = settings_unquote(value);
    buffer_add_string(&line, plain);
    return holds_token(line.bytes);
}

static bool cut_credentials(const char *name, char *value)
{
    cut_from_addresses(value);
    // Several tools take a proxy's address with no scheme.
    if (strcasestr(name, "proxy") && !strstr(value, "://"))
        cut_user_info(value + strspn(value, WORD_ENDS), fnmatch("*proxy", name, FNM_CASEFOLD) == 0);
    return cut_assigned(value) && !holds_token(value);
}

bool settings_keep(struct settings_copy *copy, const char *key, const char *name, char *value)
{
    size_t length = strlen(value);
    bool keeps = !settings_omit(copy, key) && !is_secret_setting(copy->tool, key, name, value) &&
                 cut_credentials(name, value) && !completes_credential(copy, key, value);
    copy->has_credential |= !keeps || strlen(value) < length;
    if (keeps)
        vector_push(&copy->kept, {copy_string(key), settings_unquote(value)});
    return keeps;
}
